package placement

import (
	"math"
	"slices"
	"strings"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/admission"
)

const (
	misalignedScore = 1
	// Bindings take turns, so a burst is placed sooner if each pod takes a node that no other is on its way to.
	busyScore = 3
	// An aligned pod gets more the fuller it leaves its zones, so that large zones stay whole.
	alignedScore = 4
	maxScore     = 10
)

// IsAligned tells whether the pod is sure to be aligned, on a node that no other pod is on its way to.
func (d Decision) IsAligned() bool { return d.Score >= alignedScore }

// Judge asks the kubelet's own rules. It is the one place where a kubelet's reason becomes a Cause.
func Judge(kubelet *admission.Node, pod *cluster.Pod) Decision {
	judgement := kubelet.Judge(&pod.Pod)
	isOutOfAllocatable := strings.HasPrefix(string(judgement.Reason), string(admission.OutOf("")))
	switch {
	case judgement.Verdict == admission.Admitted && judgement.IsAligned:
		return Decision{Cause: Fits, Score: alignedScore + int64(math.Round(judgement.Fill*(maxScore-alignedScore)))}
	case judgement.Verdict == admission.Admitted:
		return Decision{Cause: Fits, Score: misalignedScore}
	case judgement.Reason == admission.InvalidAnnotation:
		return Decision{Cause: InvalidAnnotation}
	// A pod that requires alignment would not die, but nothing would tell that it had lost the gamble.
	case judgement.Reason == admission.AlignmentRequired:
		return Decision{Cause: NotAligned}
	case judgement.Verdict == admission.Uncertain, isOutOfAllocatable && pod.IsCritical():
		return Decision{Cause: Uncertain}
	// The kubelet looks at the zones first, but no choice of zones helps here.
	case judgement.IsNodeFull || !kubelet.HasAllocatableFor(&pod.Pod):
		return Decision{Cause: NodeFull}
	case judgement.Reason == admission.SMTAlignmentError:
		return Decision{Cause: NoWholeCores}
	}
	return Decision{Cause: NoZone}
}

// judgeAll lets a pod pass only if it does in every state that the kubelet can be in.
func judgeAll(kubelets cluster.Kubelets, pod *cluster.Pod) Decision {
	if len(kubelets) == 0 {
		return Decision{Cause: ZonesUnknown}
	}
	worst := Judge(kubelets[0], pod)
	for _, kubelet := range kubelets[1:] {
		d := Judge(kubelet, pod)
		if d.Passes() != worst.Passes() {
			return Decision{Cause: ZonesUnknown}
		}
		if d.Score < worst.Score {
			worst = d
		}
	}
	return worst
}

// predict returns each state after the admission of some pods in turn, where the kubelet would put them.
func predict(kubelets cluster.Kubelets, pods ...*cluster.Pod) cluster.Kubelets {
	// A bound pod is in the states already, with its requests and nothing on a zone.
	predicted := slices.Clone(kubelets.Without(pods...))
	for i := range predicted {
		for _, pod := range pods {
			predicted[i], _ = predicted[i].With(&pod.Pod)
		}
	}
	return predicted
}

// isSafeInAnyOrder tells whether a pod and those that are on their way all fit, whichever the kubelet admits first.
func isSafeInAnyOrder(kubelets cluster.Kubelets, onTheirWay []*cluster.Pod, pod *cluster.Pod) bool {
	afterAllBut := func(last *cluster.Pod) cluster.Kubelets {
		after := kubelets.Without(last)
		for _, other := range onTheirWay {
			if other != last {
				after = after.WithOnAnyZones(other)
			}
		}
		return after
	}
	for _, other := range onTheirWay {
		// A bound pod that would not fit anyway is no reason to wait. One that another gate has let pass does fit,
		// in room that this gate has yet to hear of.
		isLost := other.NodeName != "" && judgeAll(kubelets.Without(other), other).IsLackOfRoom()
		if !isLost && !judgeAll(afterAllBut(other).WithOnAnyZones(pod), other).Passes() {
			return false
		}
	}
	return judgeAll(afterAllBut(pod), pod).Passes()
}
