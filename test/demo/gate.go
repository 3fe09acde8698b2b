package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/exporterproc"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/gateproc"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/simnode"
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

	fmt.Println("\n== A second node joins. It has room, but the scheduler ranks it below the first")
	spare, stop, err := d.addSpareNode(ctx)
	if err != nil {
		return err
	}
	defer stop()
	pod, err = d.awaitPod(ctx, pod.Name, isBound)
	if err != nil {
		return err
	}
	if pod.Spec.NodeName != spare.Name {
		return errors.New("the pod was bound to " + pod.Spec.NodeName)
	}
	if err := cmp.Or(spare.Kubelet.Admit(pod), spare.SetPhase(ctx, pod, corev1.PodRunning)); err != nil {
		return err
	}
	fmt.Println("   the gate nominates that node, the default scheduler binds inference there, and the kubelet admits it")
	fmt.Println("\n$ kubectl events --for pod/inference")
	return show(ctx, filepath.Join(d.plane.BinDir, "kubectl"), "events", "--for=pod/"+pod.Name, "--namespace", pod.Namespace,
		"--kubeconfig", d.plane.Kubeconfig, "--cache-dir", d.plane.Dir)
}

// addSpareNode gives the node a taint that only lowers its score, before it has anything to allocate.
func (d *demo) addSpareNode(ctx context.Context) (spare *simnode.Node, stop func(), err error) {
	spare, err = simnode.New(ctx, d.plane.Client, "spare", simkubelet.Options{Machine: simkubelet.UniformMachine(2, 8, 16*simkubelet.Gi)})
	if err != nil {
		return nil, nil, err
	}
	taint := []byte(`{"spec": {"taints": [{"key": "example.com/spare", "effect": "PreferNoSchedule"}]}}`)
	_, taintErr := d.plane.Nodes().Patch(ctx, spare.Name, types.MergePatchType, taint, metav1.PatchOptions{})
	if err := cmp.Or(taintErr, spare.SetAllocatable(ctx, simkubelet.Limits{"cpu": "15", "memory": "32Gi", "pods": "110"})); err != nil {
		return nil, nil, errors.Join(err, spare.Close())
	}
	exporter, err := exporterproc.Start(ctx, d.binary, spare.ExporterFlags(d.plane.Kubeconfig), nil)
	if err != nil {
		return nil, nil, errors.Join(err, spare.Close())
	}
	return spare, func() {
		exporter.Kill()
		_ = spare.Close() // The demo's test looks for files that are left.
	}, nil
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
