package cluster

import (
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// revisionLabel tells the pods of one of a Deployment's ReplicaSets from the others'.
const revisionLabel = "pod-template-hash"

// Program names one of this project's programs, or another project's exporter.
type Program string

// The programs.
const (
	Exporter      Program = "resource-topology-exporter"
	OtherExporter Program = "nfd-topology-updater"
	Relay         Program = "kubelet-relay"
	Gate          Program = "topology-gate"
)

// ProgramOf returns "" for any other container. It goes by the command where there is one, since ours share an image.
func ProgramOf(c corev1.Container) Program {
	for _, program := range []Program{Exporter, OtherExporter, Relay, Gate} {
		if len(c.Command) > 0 && path.Base(c.Command[0]) == string(program) ||
			len(c.Command) == 0 && strings.Contains(path.Base(c.Image), string(program)) {
			return program
		}
	}
	return ""
}

func programOfPod(pod *corev1.Pod) Program {
	for _, c := range pod.Spec.Containers {
		if program := ProgramOf(c); program != "" && program != Relay {
			return program
		}
	}
	return ""
}

// isReady tells whether a pod is Ready or, before it has conditions, whether it runs.
func isReady(pod *corev1.Pod) bool {
	i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady })
	if i < 0 {
		return pod.Status.Phase == corev1.PodRunning
	}
	return pod.Status.Conditions[i].Status == corev1.ConditionTrue
}

// WorkloadOf returns KIND/NAME for what a person would call a pod's owner, or for the pod if it has none.
func WorkloadOf(pod *corev1.Pod) string {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil {
		return "Pod/" + pod.Name
	}
	if deployment, isOfOne := strings.CutSuffix(owner.Name, "-"+pod.Labels[revisionLabel]); isOfOne && owner.Kind == "ReplicaSet" {
		return "Deployment/" + deployment
	}
	return owner.Kind + "/" + owner.Name
}

// Exporter returns the node's exporter pod, a ready one if there is any, or nil.
func (n *NodeInfo) Exporter() (found *Pod) {
	for _, pod := range n.Pods {
		// An exporter that a script starts has an unknown command, so the pod name in the object's status counts too.
		isNamed := n.Object != nil && n.Object.Status.PodPrefix != "" && pod.IsOfDaemonSet &&
			strings.HasPrefix(pod.Name.String(), n.Object.Status.PodPrefix)
		if (pod.Program == Exporter || pod.Program == OtherExporter || isNamed) && !pod.Finished() && (found == nil || pod.IsReady) {
			found = pod
		}
	}
	return found
}
