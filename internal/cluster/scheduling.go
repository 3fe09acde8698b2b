package cluster

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// Scheduling is what matters of a pod only until it is bound.
type Scheduling struct {
	SchedulerName string
	CreatedAt     time.Time
	// MayPreempt is false under preemptionPolicy: Never.
	MayPreempt bool
	// Spec has only the rules that restrict the pod's node. Claims names its PersistentVolumeClaims.
	Spec   *corev1.PodSpec
	Claims []string

	// NominatedNode is the node that its scheduler will try first.
	NominatedNode string
	// FailureReason and FailureMessage are the scheduler's record of its last attempt.
	FailureReason, FailureMessage string
	// Preemption is the zero value unless a gate is making room for the pod.
	Preemption      Preemption
	PreemptingSince time.Time
	// PassedOver has an entry for each time that the scheduler failed without trying to bind to the nominated node.
	// One of its own filters has then ruled that node out.
	PassedOver []string

	wokenAt string
}

// GateSignature begins every message of the gate.
const GateSignature = "topology gate: "

// WakeAnnotation is set on a waiting pod when there is room for it. The scheduler does not watch the objects, and
// would try the pod again only after five minutes. A change of the pod makes it try at once.
const WakeAnnotation = "resource-topology-exporter/woken-at"

// maxPassedOver bounds that list for a pod that waits for weeks.
const maxPassedOver = 256

var alreadyBound = &Scheduling{Spec: &corev1.PodSpec{}}

func schedulingOf(whole *corev1.Pod) *Scheduling {
	spec := &whole.Spec
	if spec.NodeName != "" {
		return alreadyBound
	}
	s := &Scheduling{
		SchedulerName: node.Shared(schedulerOf(whole)),
		CreatedAt:     whole.CreationTimestamp.Time,
		MayPreempt:    ptr.Deref(spec.PreemptionPolicy, corev1.PreemptLowerPriority) != corev1.PreemptNever,
		Claims:        claimsOf(whole),
		NominatedNode: whole.Status.NominatedNodeName,
		wokenAt:       whole.Annotations[WakeAnnotation],
		Spec: &corev1.PodSpec{
			NodeSelector:              spec.NodeSelector,
			Affinity:                  spec.Affinity,
			Tolerations:               spec.Tolerations,
			TopologySpreadConstraints: spec.TopologySpreadConstraints,
			ResourceClaims:            spec.ResourceClaims,
		},
	}
	for _, condition := range whole.Status.Conditions {
		switch {
		case condition.Type == corev1.PodScheduled && condition.Status != corev1.ConditionTrue:
			s.FailureReason = node.Shared(condition.Reason)
			s.FailureMessage = node.Shared(condition.Message)
		case condition.Type == PreemptionCondition && condition.Status == corev1.ConditionTrue:
			s.Preemption = Preemption(condition.Message)
			s.PreemptingSince = condition.LastTransitionTime.Time
		}
	}
	return s
}

func schedulerOf(pod *corev1.Pod) string {
	return cmp.Or(pod.Spec.SchedulerName, corev1.DefaultSchedulerName)
}

func claimsOf(pod *corev1.Pod) (claims []string) {
	for _, volume := range pod.Spec.Volumes {
		switch {
		case volume.PersistentVolumeClaim != nil:
			claims = append(claims, volume.PersistentVolumeClaim.ClaimName)
		case volume.Ephemeral != nil:
			claims = append(claims, pod.Name+"-"+volume.Name)
		}
	}
	return claims
}

// Nomination is the node on which room is kept for the pod, or "".
func (s *Scheduling) Nomination() string {
	return cmp.Or(s.Preemption.Node(), s.NominatedNode)
}

// TimesPassedOver counts how often the scheduler has not followed a nomination of a node.
func (s *Scheduling) TimesPassedOver(nodeName string) (count int) {
	for _, name := range s.PassedOver {
		if name == nodeName {
			count++
		}
	}
	return count
}

// notePassedOver compares two versions of a waiting pod. The scheduler clears the nomination when it records a
// failure, and the message of a refused binding names the node that it tried. A gate that withdraws a nomination
// wakes the pod in the same patch, which tells the two apart.
func (p *Pod) notePassedOver(last *Pod) {
	if p.NodeName != "" {
		return
	}
	p.PassedOver = last.PassedOver
	nominated := last.NominatedNode
	words := strings.FieldsFunc(p.FailureMessage, func(r rune) bool { return strings.ContainsRune(" :()", r) })
	isNamed := slices.Contains(words, nominated)
	wentElsewhere := p.FailureReason == corev1.PodReasonUnschedulable || strings.Contains(p.FailureMessage, GateSignature) && !isNamed
	if nominated != "" && p.NominatedNode == "" && wentElsewhere && p.wokenAt == last.wokenAt {
		kept := last.PassedOver[max(0, len(last.PassedOver)-maxPassedOver):]
		p.PassedOver = append(slices.Clip(kept), nominated)
	}
}

// PreemptionCondition is the condition that a gate gives a pod before it evicts others for it. It tells every gate to
// keep that room and to evict nobody else for the pod. The nomination alone would not do, since the scheduler clears it
// at each refused binding while the victims are still ending.
const PreemptionCondition corev1.PodConditionType = "resource-topology-exporter/Preempting"

// Preemption is the message of that condition, which names the node and the victims.
type Preemption string

// NewPreemption returns the message for some victims on a node.
func NewPreemption(nodeName string, victims []*Pod) Preemption {
	var names []string
	for _, victim := range victims {
		names = append(names, fmt.Sprintf("%s (%s)", victim.Name, victim.Metadata.UID))
	}
	return Preemption(nodeName + " has room after the end of " + cmp.Or(strings.Join(names, ", "), "its terminating pods"))
}

// Node returns "" for the zero value.
func (p Preemption) Node() string {
	name, _, _ := strings.Cut(string(p), " ")
	return name
}

// HasVictim tells whether a pod is one of those that are to end.
func (p Preemption) HasVictim(uid types.UID) bool {
	return p != "" && strings.Contains(string(p), "("+string(uid)+")")
}

// WithPreemption returns a copy of a waiting pod that shows a preemption.
func (p *Pod) WithPreemption(preemption Preemption) *Pod {
	changed := *p
	changed.Scheduling = new(*p.Scheduling)
	changed.Preemption = preemption
	return &changed
}

// HasPreferences tells whether the pod asks the scheduler to prefer some nodes to others.
func (s *Scheduling) HasPreferences() bool {
	affinity := cmp.Or(s.Spec.Affinity, &corev1.Affinity{})
	return len(s.Spec.TopologySpreadConstraints) > 0 || affinity.PodAffinity != nil || affinity.PodAntiAffinity != nil ||
		affinity.NodeAffinity != nil && len(affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution) > 0
}
