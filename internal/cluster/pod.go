package cluster

import (
	"cmp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/backoff"
)

// criticalPriority is that of the class system-cluster-critical.
const criticalPriority = 2_000_000_000

// Pod is a trimmed Pod object. It is never modified once the cache has it.
type Pod struct {
	node.Pod
	// Scheduling is never nil. It is empty for a pod that is bound.
	*Scheduling
	// NodeName is empty until the pod is bound.
	NodeName string
	// Workload is KIND/NAME. Revision tells a Deployment's ReplicaSets apart.
	Workload, Revision string
	// Program is empty for all but our own pods and other exporters'.
	Program  Program
	Priority int32

	IsReady, IsTerminating, IsOfDaemonSet, IsStatic bool
	// IgnoresZones tells that the default scheduler chooses its node, which it does not for a DaemonSet's pod.
	IgnoresZones bool
	// These are the ways, apart from its requests, in which the pod can keep another off its node.
	HasAntiAffinity, HasHostPort, HasClaim bool

	// SeenAt is when the pod was bound, by this process's clock.
	SeenAt time.Time
	// labels is spelled as a selector. The pods of one workload share the text, which a map would not allow.
	labels string
	seen   lifecycle
}

// lifecycle has the moments at which the cache saw a pod reach each stage. Each is zero until then.
type lifecycle struct {
	bound, started, terminating, ended moment
}

// TrimPod keeps what it takes to judge a pod.
func TrimPod(whole *corev1.Pod) *Pod {
	owner := metav1.GetControllerOfNoCopy(whole)
	spec := &whole.Spec
	pod := &Pod{
		Pod:             node.TrimPod(whole),
		Scheduling:      schedulingOf(whole),
		NodeName:        node.Shared(spec.NodeName),
		Priority:        ptr.Deref(spec.Priority, 0),
		Workload:        node.Shared(WorkloadOf(whole)),
		Revision:        node.Shared(whole.Labels[revisionLabel]),
		Program:         programOfPod(whole),
		IsReady:         isReady(whole),
		IsTerminating:   whole.DeletionTimestamp != nil,
		IsOfDaemonSet:   owner != nil && owner.Kind == "DaemonSet",
		IsStatic:        metav1.HasAnnotation(whole.ObjectMeta, corev1.MirrorPodAnnotationKey),
		HasAntiAffinity: node.HasAntiAffinity(spec),
		HasHostPort:     node.HasHostPort(spec),
		HasClaim:        len(claimsOf(whole)) > 0,
		labels:          node.Shared(labels.Set(whole.Labels).String()),
	}
	pod.IgnoresZones = schedulerOf(whole) == corev1.DefaultSchedulerName && !pod.IsOfDaemonSet && !pod.IsStatic
	return pod
}

// Labels returns the pod's labels. It parses them anew each time.
func (p *Pod) Labels() labels.Set {
	set := labels.Set{}
	for pair := range strings.SplitSeq(p.labels, ",") {
		if key, value, isPair := strings.Cut(pair, "="); isPair {
			set[key] = value
		}
	}
	return set
}

// Selects returns a test of pods against a selector, for one goroutine. It matches each distinct set of labels once.
func Selects(selector labels.Selector) func(*Pod) bool {
	known := map[string]bool{}
	return func(pod *Pod) bool {
		matches, isKnown := known[pod.labels]
		if !isKnown {
			matches = selector.Matches(pod.Labels())
			known[pod.labels] = matches
		}
		return matches
	}
}

// IsCritical tells whether the kubelet would evict others to make room for the pod in the Node's allocatable.
func (p *Pod) IsCritical() bool { return p.Priority >= criticalPriority }

// Is tells whether other is a version of the same pod, and not nil or a later pod of the same name.
func (p *Pod) Is(other *Pod) bool {
	return other != nil && other.Metadata.UID == p.Metadata.UID
}

// IsAssigned tells whether a pod of the kubelet's inventory is this one.
func (p *Pod) IsAssigned(assigned node.AssignedPod) bool {
	return assigned.Pod != nil && assigned.Pod.Metadata.UID == p.Metadata.UID
}

// ByPriority orders waiting pods as kube-scheduler does: the highest priority first, and then the oldest.
func ByPriority(a, b *Pod) int {
	return cmp.Or(cmp.Compare(b.Priority, a.Priority), a.CreatedAt.Compare(b.CreatedAt), a.Name.Compare(b.Name))
}

// nodeOrNomination names the node under which the cache keeps the pod. It is empty for nil.
func (p *Pod) nodeOrNomination() string {
	if p == nil {
		return ""
	}
	return cmp.Or(p.NodeName, p.Nomination())
}

// inherit takes over what the cache saw of the pod's last version, which may be nil, and notes what is new.
func (p *Pod) inherit(last *Pod, now moment) {
	if p.Is(last) {
		p.seen = last.seen
		p.SeenAt = last.SeenAt
		p.notePassedOver(last)
	}
	if p.NodeName != "" && p.seen.bound == 0 {
		p.seen.bound = now
		p.SeenAt = time.Now()
		if !p.Is(last) {
			p.SeenAt = notAfterNow(p.BoundAt)
		}
	}
	if p.HasStarted() && p.seen.started == 0 {
		p.seen.started = now
	}
	if p.IsTerminating && p.seen.terminating == 0 {
		p.seen.terminating = now
	}
}

// notAfterNow keeps another machine's clock, if that is ahead, from making a wait longer.
func notAfterNow(t time.Time) time.Time {
	return backoff.Earliest(t, time.Now())
}
