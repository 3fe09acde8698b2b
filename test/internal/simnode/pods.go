package simnode

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/simkubelet"
)

// Bind creates the pod on this node, Pending and unknown to the kubelet, and overwrites it with the stored object.
func (n *Node) Bind(ctx context.Context, pod *corev1.Pod) error {
	pod.Namespace, pod.UID, pod.Spec.NodeName = n.Name, "", n.Name
	stored, err := n.api.Pods(n.Name).Create(ctx, pod, metav1.CreateOptions{})
	if err != nil {
		return fmt.Errorf("create pod %s: %w", pod.Name, err)
	}
	*pod = *stored
	return nil
}

// SetPhase changes the pod's phase in the API alone.
func (n *Node) SetPhase(ctx context.Context, pod *corev1.Pod, phase corev1.PodPhase) error {
	return n.patchStatus(ctx, pod, fmt.Sprintf(`{"phase":%q}`, phase))
}

// SetStartTime marks the end of the pod's admission in the API, as the kubelet's first status update does.
func (n *Node) SetStartTime(ctx context.Context, pod *corev1.Pod) error {
	return n.patchStatus(ctx, pod, fmt.Sprintf(`{"startTime":%q}`, time.Now().UTC().Format(time.RFC3339)))
}

func (n *Node) patchStatus(ctx context.Context, pod *corev1.Pod, status string) error {
	stored, err := n.api.Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, []byte(`{"status":`+status+`}`), metav1.PatchOptions{}, "status")
	if err != nil {
		return fmt.Errorf("give pod %s the status %s: %w", pod.Name, status, err)
	}
	*pod = *stored
	return nil
}

// Unbind deletes the pod from the API alone.
func (n *Node) Unbind(ctx context.Context, pod *corev1.Pod) error {
	return n.api.Pods(n.Name).Delete(ctx, pod.Name, *metav1.NewDeleteOptions(0))
}

// Run takes a new pod all the way to Running.
func (n *Node) Run(ctx context.Context, pod *corev1.Pod) error {
	if err := n.Bind(ctx, pod); err != nil {
		return err
	}
	if err := n.Kubelet.Admit(pod); err != nil {
		return err
	}
	if err := n.Kubelet.StartApp(pod); err != nil {
		return err
	}
	return n.SetPhase(ctx, pod, corev1.PodRunning)
}

// Complete ends a pod as a Job's ends: it stays in the API, Succeeded, and lingers in the state files.
func (n *Node) Complete(ctx context.Context, pod *corev1.Pod) error {
	_, err := n.complete(ctx, pod)
	return err
}

// Delete ends a pod and removes it from the kubelet and the API.
func (n *Node) Delete(ctx context.Context, pod *corev1.Pod) error {
	end, err := n.complete(ctx, pod)
	if err != nil {
		return err
	}
	if err := n.Unbind(ctx, pod); err != nil {
		return err
	}
	return end.Finish()
}

func (n *Node) complete(ctx context.Context, pod *corev1.Pod) (*simkubelet.Sequence, error) {
	end, err := n.Kubelet.BeginEnd(pod)
	if err != nil {
		return nil, err
	}
	if err := end.Through(simkubelet.Released); err != nil {
		return nil, err
	}
	return end, n.SetPhase(ctx, pod, corev1.PodSucceeded)
}
