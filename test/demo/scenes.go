package main

import (
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/nrtwatch"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/simkubelet"
)

const (
	gpu          = corev1.ResourceName("example.com/gpu")
	sceneTimeout = 30 * time.Second
	// stepGap stands for the time that a real kubelet takes between the steps of a pod's life.
	stepGap = 200 * time.Millisecond
)

type podSet map[string]*corev1.Pod

// scene is a few steps, and then a look at the zones.
type scene struct {
	title string
	steps []step
}

// step is one change. The exporter gets no touch: it notices by itself. Only a step with a name is timed.
type step struct {
	name string
	run  func(context.Context) error
}

func (d *demo) scenes() []scene {
	database := simkubelet.NewPod("database", simkubelet.NewContainer("app", simkubelet.Limits{"cpu": "8", "memory": "32Gi", simkubelet.Hugepages: "256Mi"}))
	training := simkubelet.NewPod("training", simkubelet.NewContainer("app", simkubelet.Limits{"cpu": "12", "memory": "48Gi", gpu: "2"}))
	router := simkubelet.NewPod("router", simkubelet.NewContainer("app", simkubelet.Limits{"cpu": "10", "memory": "8Gi", gpu: "1"}))
	compiler := simkubelet.GuaranteedPod("compiler", "1", "4Gi")
	compiler.Spec.InitContainers = []corev1.Container{simkubelet.NewContainer("setup", simkubelet.Limits{"cpu": "6", "memory": "4Gi"})}
	return []scene{
		{"Pod database asks for 8 CPUs, 32Gi and huge pages", d.arrival(database)},
		{"Pod training asks for 12 CPUs, 48Gi and 2 GPUs, which only the second zone has", d.arrival(training)},
		{"Pod compiler needs 1 CPU, but the kubelet silently keeps its init container's 6", d.arrival(compiler)},
		{"Pod training finishes, and is deleted", d.departure(training)},
		{"Pod router asks for 10 CPUs and a GPU", d.arrival(router)},
	}
}

func (d *demo) arrival(pod *corev1.Pod) []step {
	return []step{
		{"", func(ctx context.Context) error { return d.node.Bind(ctx, pod) }},
		{"admitted", func(context.Context) error { return d.node.Kubelet.Admit(pod) }},
		{"running", func(ctx context.Context) error {
			d.hashed[pod.Name] = pod
			return d.node.SetPhase(ctx, pod, corev1.PodRunning)
		}},
	}
}

func (d *demo) departure(pod *corev1.Pod) []step {
	return []step{
		{"finished", func(ctx context.Context) error { return d.node.Complete(ctx, pod) }},
		{"deleted", func(ctx context.Context) error {
			delete(d.hashed, pod.Name)
			return d.node.Unbind(ctx, pod)
		}},
	}
}

func (d *demo) play(ctx context.Context) error {
	d.hashed = podSet{}
	fmt.Println("\n== The node is empty")
	if _, err := d.awaitPublished(ctx); err != nil {
		return err
	}
	for _, next := range d.scenes() {
		if err := d.showZones(ctx); err != nil {
			return err
		}
		if err := sleep(ctx, d.pause); err != nil {
			return err
		}
		fmt.Println("\n==", next.title)
		for _, s := range next.steps {
			if err := d.take(ctx, s); err != nil {
				return err
			}
		}
	}
	if err := d.showZones(ctx); err != nil {
		return err
	}
	if err := sleep(ctx, d.pause); err != nil {
		return err
	}
	return d.showGate(ctx)
}

func (d *demo) take(ctx context.Context, s step) error {
	ctx, cancel := context.WithTimeout(ctx, sceneTimeout)
	defer cancel()
	if err := sleep(ctx, stepGap); err != nil {
		return err
	}
	began := time.Now()
	if err := s.run(ctx); err != nil || s.name == "" {
		return err
	}
	seenAt, err := d.awaitPublished(ctx)
	if err == nil {
		fmt.Printf("   %-9s published after %.1f ms\n", s.name, seenAt.Sub(began).Seconds()*1000)
	}
	return err
}

// awaitPublished returns when a watch of the API server showed the kubelet's true numbers under the scheduler's fingerprint.
func (d *demo) awaitPublished(ctx context.Context) (time.Time, error) {
	ctx, cancel := context.WithTimeout(ctx, sceneTimeout)
	defer cancel()
	truth, hashed := d.node.Kubelet.Available(), slices.Collect(maps.Values(d.hashed))
	version, err := d.objects.Await(ctx, func(v nrtwatch.Version) bool { return v.Offers(truth) && v.Hashes(hashed...) })
	if err != nil {
		return time.Time{}, fmt.Errorf("wait for %v to be published: %w", truth, err)
	}
	return version.SeenAt, nil
}

func (d *demo) showZones(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, sceneTimeout)
	defer cancel()
	fmt.Println()
	return show(ctx, d.binary, append([]string{"inspect", "--zones-only"}, d.exporterFlags...)...)
}

func show(ctx context.Context, program string, args ...string) error {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("run %s: %w", args[0], err)
	}
	return nil
}
