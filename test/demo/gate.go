package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/gateproc"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/simkubelet"
)

// showGate has the real default scheduler place a pod that fits the node and none of its zones, twice.
func (d *demo) showGate(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 3*sceneTimeout+2*d.pause)
	defer cancel()
	binary := gateproc.SchedulerBinary(d.plane)
	if binary == "" {
		fmt.Println("\nThe scenes of the gate need kube-scheduler, which is fetched only with micromamba.")
		return cmp.Or(d.submit(ctx, "inference"), d.explain(ctx, "inference"))
	}
	scheduler, err := gateproc.StartScheduler(ctx, d.plane, binary, gateproc.PlainConfig, 50)
	if err != nil {
		return err
	}
	defer scheduler.Kill()

	fmt.Println("\n== Without the gate: pod inference asks for 7 CPUs, which the node has and no zone does")
	if err := d.dieWithoutGate(ctx); err != nil {
		return err
	}
	fmt.Println("\n== With the gate's webhook: the same pod, under the same default scheduler")
	gate, err := gateproc.Start(ctx, d.plane, d.gate)
	if err != nil {
		return err
	}
	defer gate.Kill()
	if err := gate.RegisterWebhook(ctx); err != nil {
		return err
	}
	return d.waitWithGate(ctx)
}

func (d *demo) dieWithoutGate(ctx context.Context) error {
	if err := d.submit(ctx, "inference"); err != nil {
		return err
	}
	pod, err := d.awaitPod(ctx, "inference", isBound)
	if err != nil {
		return err
	}
	rejection := d.node.Kubelet.Admit(pod)
	if !errors.Is(rejection, simkubelet.ErrTopologyAffinity) {
		return cmp.Or(rejection, errors.New("the kubelet was to reject the pod"))
	}
	fmt.Println("   the scheduler binds it, and it dies:", rejection)
	return cmp.Or(d.node.SetPhase(ctx, pod, corev1.PodFailed), d.node.Unbind(ctx, pod), sleep(ctx, d.pause))
}

func (d *demo) waitWithGate(ctx context.Context) error {
	if err := d.submit(ctx, "inference"); err != nil {
		return err
	}
	pod, err := d.awaitPod(ctx, "inference", func(pod *corev1.Pod) bool { return len(pod.Status.Conditions) > 0 })
	if err != nil {
		return err
	}
	if isBound(pod) {
		return errors.New("the gate let the pod through")
	}
	fmt.Println("   the gate refuses the binding, and the pod waits")
	if err := cmp.Or(d.explain(ctx, pod.Name), sleep(ctx, d.pause)); err != nil {
		return err
	}

	fmt.Println("\n== Pod router is deleted")
	if err := d.node.Delete(ctx, d.hashed["router"]); err != nil {
		return err
	}
	pod, err = d.awaitPod(ctx, pod.Name, isBound)
	if err != nil {
		return err
	}
	if err := cmp.Or(d.node.Kubelet.Admit(pod), d.node.SetPhase(ctx, pod, corev1.PodRunning)); err != nil {
		return err
	}
	fmt.Println("   inference is bound, and the kubelet admits it")
	return d.showZones(ctx)
}

func (d *demo) submit(ctx context.Context, name string) error {
	pod := simkubelet.GuaranteedPod(name, "7", "8Gi")
	pod.Namespace, pod.UID = d.node.Name, ""
	_, err := d.plane.Pods(pod.Namespace).Create(ctx, pod, metav1.CreateOptions{})
	return err
}

func (d *demo) explain(ctx context.Context, name string) error {
	fmt.Printf("\n$ kubectl nrt why %s\n", name)
	return show(ctx, d.plugin, "why", name, "--namespace", d.node.Name, "--kubeconfig", d.plane.Kubeconfig)
}

func isBound(pod *corev1.Pod) bool { return pod.Spec.NodeName != "" }

func (d *demo) awaitPod(ctx context.Context, name string, accept func(*corev1.Pod) bool) (pod *corev1.Pod, err error) {
	err = wait.PollUntilContextCancel(ctx, 50*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		pod, err = d.plane.Pods(d.node.Name).Get(ctx, name, metav1.GetOptions{})
		return err == nil && accept(pod), err
	})
	return pod, err
}
