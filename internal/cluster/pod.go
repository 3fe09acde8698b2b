package cluster

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// criticalPriority is that of the class system-cluster-critical.
const criticalPriority = 2_000_000_000

// Pod is a trimmed Pod object.
type Pod struct {
	node.Pod
	// NodeName is empty until the pod is bound. Before that, NominatedNode may name where room is being made for it.
	NodeName, NominatedNode string
	// Unschedulable is the scheduler's message about a pod that it has set aside.
	Unschedulable                string
	Priority                     int32
	IsTerminating, IsOfDaemonSet bool
	// Workload is KIND/NAME. Revision tells a Deployment's ReplicaSets apart.
	Workload, Revision string
	// Program is empty for all but a few pods.
	Program Program
	IsReady bool
	// IgnoresZones tells that the default scheduler places it. That has no choice for a DaemonSet's pod.
	IgnoresZones bool
	// SeenAt is when this process first saw the pod on its node.
	SeenAt time.Time
	// startedAt is when it saw the pod start. It is zero if it has not seen that.
	startedAt time.Time
}

// TrimPod keeps what it takes to judge a pod.
func TrimPod(whole *corev1.Pod) *Pod {
	owner := metav1.GetControllerOfNoCopy(whole)
	pod := &Pod{
		Pod:           node.TrimPod(whole),
		NodeName:      node.Shared(whole.Spec.NodeName),
		NominatedNode: whole.Status.NominatedNodeName,
		Priority:      ptr.Deref(whole.Spec.Priority, 0),
		Workload:      node.Shared(WorkloadOf(whole)),
		Revision:      node.Shared(whole.Labels[revisionLabel]),
		Program:       programOfPod(whole),
		IsReady:       isReady(whole),
		IsTerminating: whole.DeletionTimestamp != nil,
		IsOfDaemonSet: owner != nil && owner.Kind == "DaemonSet",
	}
	_, isMirror := whole.Annotations[corev1.MirrorPodAnnotationKey]
	pod.IgnoresZones = cmp.Or(whole.Spec.SchedulerName, corev1.DefaultSchedulerName) == corev1.DefaultSchedulerName && !pod.IsOfDaemonSet && !isMirror
	for _, condition := range whole.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Reason == corev1.PodReasonUnschedulable {
			pod.Unschedulable = condition.Message
		}
	}
	return pod
}

// IsCritical tells whether the kubelet would evict others to make room for the pod in the Node's allocatable.
func (p *Pod) IsCritical() bool { return p.Priority >= criticalPriority }

// isSame tells a later version of the pod from a namesake, and from nil.
func (p *Pod) isSame(other *Pod) bool {
	return other != nil && other.Metadata.UID == p.Metadata.UID
}

// place names the member that has the pod. It is empty for nil.
func (p *Pod) place() string {
	if p == nil {
		return ""
	}
	return cmp.Or(p.NodeName, p.NominatedNode)
}

// succeed takes over what was seen of the last version, which may be nil.
func (p *Pod) succeed(last *Pod) {
	p.SeenAt = time.Now()
	if !p.isSame(last) {
		return
	}
	p.startedAt = last.startedAt
	if p.HasStarted() && !last.HasStarted() {
		p.startedAt = p.SeenAt
	}
	if last.NodeName != "" {
		p.SeenAt = last.SeenAt
	}
}
