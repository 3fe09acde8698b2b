package gate

import (
	"math"
	"strings"
	"time"

	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/diagnose/survey"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/admission"
)

// Verdict is what the gate makes of a pod on a node. It is also the label of a metric.
type Verdict string

// With these the pod passes. The last three mean that the node cannot be judged.
const (
	HoldsNothing Verdict = "holdsNothing"
	Fits                 = Verdict(survey.Fits)
	MayFit               = Verdict(survey.Uncertain)
	NoObject             = Verdict(survey.NoObject)
	Stale                = Verdict(survey.Stale)
	CutOff       Verdict = "gateIsCutOff"
)

// With these the kubelet would reject the pod.
const (
	NoZone       = Verdict(survey.NoZone)
	NoWholeCores = Verdict(survey.NoWholeCores)
	NodeFull     = Verdict(survey.NodeFull)
)

// With these the pod has to wait for something else than room.
const (
	NewNode    Verdict = "nodeIsNew"
	Unsettled  Verdict = "objectIsBehind"
	Restarting Verdict = "kubeletIsRestarting"
	Promised   Verdict = "roomIsPromised"
)

// signature begins every reason, so that users and a restarted gate can tell whose it is.
const signature = "topology gate: "

// reasons has the verdicts that keep a pod off. None has a number, since the scheduler groups nodes by equal reasons.
var reasons = map[Verdict]string{
	NoZone:       signature + survey.NoZone.Summary(),
	NoWholeCores: signature + survey.NoWholeCores.Summary(),
	NodeFull:     signature + survey.NodeFull.Summary(),
	NewNode:      signature + "the node has just joined, and its zones are not known yet",
	Unsettled:    signature + "other pods are on their way to the node's zones",
	Restarting:   signature + "the node's kubelet is restarting",
	Promised:     signature + "the room is kept for a pod that has preempted others",
}

func (v Verdict) passes() bool { return reasons[v] == "" }

// isRejection tells whether the verdict is the kubelet's own.
func (v Verdict) isRejection() bool { return v == NoZone || v == NoWholeCores || v == NodeFull }

// decision is a verdict with what goes with it.
type decision struct {
	Verdict
	score int64
	// until is set if time alone will change the verdict.
	until time.Time
}

// The scores, of at most 10. A pod that is not sure to fit gets none.
const (
	misalignedScore = 1
	// Bindings take turns, so a burst is placed sooner if each pod takes a node that no other is on its way to.
	busyScore = 3
	// An aligned pod gets more the fuller it leaves its zones, so that large zones stay whole.
	alignedScore = 4
)

// judge asks the kubelet's own rules.
func judge(kubelet *admission.Node, pod *cluster.Pod) decision {
	judgement := kubelet.Judge(&pod.Pod)
	isOutOfAllocatable := strings.HasPrefix(string(judgement.Reason), string(admission.OutOf("")))
	switch {
	case judgement.Verdict == admission.Admitted && judgement.IsAligned:
		bonus := math.Round(judgement.Fill * float64(extenderv1.MaxExtenderPriority-alignedScore))
		return decision{Verdict: Fits, score: alignedScore + int64(bonus)}
	case judgement.Verdict == admission.Admitted:
		return decision{Verdict: Fits, score: misalignedScore}
	case judgement.Verdict == admission.Uncertain, isOutOfAllocatable && pod.IsCritical():
		return decision{Verdict: MayFit}
	case judgement.Reason == admission.SMTAlignmentError:
		return decision{Verdict: NoWholeCores}
	case judgement.IsNodeFull:
		return decision{Verdict: NodeFull}
	}
	return decision{Verdict: NoZone}
}
