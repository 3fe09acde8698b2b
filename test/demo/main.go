// Demo runs the exporter between a simulated two-socket kubelet and a real API server, and shows what it publishes.
// Then it shows a pod that dies without the gate, and finds its node with it.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/controlplane"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/exporterproc"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/nrtwatch"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/simnode"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/simkubelet"
)

func main() {
	d := &demo{}
	flag.StringVar(&d.binary, "exporter", "bin/resource-topology-exporter", "the exporter's binary")
	flag.StringVar(&d.plugin, "plugin", "bin/kubectl-nrt", "the kubectl plugin's binary")
	flag.StringVar(&d.gate, "gate", "bin/topology-gate", "the gate's binary")
	flag.DurationVar(&d.pause, "pause", 3*time.Second, "how long each scene stays")
	flag.DurationVar(&d.linger, "linger", 30*time.Second, "how long the cluster stays up after the last scene")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGPIPE)
	err := d.run(ctx)
	interrupted := ctx.Err() != nil
	stop()
	if err != nil && !interrupted {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
	fmt.Println("\nStopped everything and removed its files.")
}

type demo struct {
	binary, plugin, gate string
	pause, linger        time.Duration

	plane         *controlplane.ControlPlane
	node          *simnode.Node
	objects       *nrtwatch.Recorder
	exporterFlags []string
	// hashed has the pods that the scheduler would hash now.
	hashed podSet
}

func (d *demo) run(ctx context.Context) (err error) {
	fmt.Println("Starting etcd and kube-apiserver on loopback; the first run downloads them.")
	plane, err := controlplane.Start(ctx, controlplane.Options{APIServerFlags: []string{"--disable-admission-plugins=TaintNodesByCondition"}})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, plane.Stop()) }()
	d.plane = plane

	fmt.Println("Starting a simulated two-socket kubelet, and the exporter.")
	machine := simkubelet.UniformMachine(2, 16, 64*simkubelet.Gi)
	if d.node, err = simnode.New(ctx, plane.Client, "demo", simkubelet.Options{Machine: machine}); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.node.Close()) }()
	allocatable := simkubelet.Limits{"cpu": "31", "memory": "128Gi", simkubelet.Hugepages: "1Gi", gpu: "4", "pods": "110"}
	if err := errors.Join(d.node.Kubelet.RegisterPlugin(gpu, machine.Devices(2)), d.node.SetAllocatable(ctx, allocatable)); err != nil {
		return err
	}
	if d.objects, err = nrtwatch.Start(ctx, plane.Client, d.node.Name); err != nil {
		return err
	}
	d.exporterFlags = d.node.ExporterFlags(plane.Kubeconfig)
	exporter, err := exporterproc.Start(ctx, d.binary, d.exporterFlags, nil)
	if err != nil {
		return err
	}
	defer exporter.Kill()

	kubectl := fmt.Sprintf("  export KUBECONFIG=%s\n  %s get noderesourcetopologies -o yaml\n", plane.Kubeconfig, filepath.Join(plane.BinDir, "kubectl"))
	fmt.Printf("\nTo see the object from another terminal:\n%s", kubectl)
	if err := d.play(ctx); err != nil {
		return fmt.Errorf("%w\nthe exporter's log:\n%s", err, &exporter.Log)
	}
	fmt.Printf("\nThe cluster stays up for %s, or until Ctrl-C:\n%s", d.linger, kubectl)
	return sleep(ctx, d.linger)
}

func sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(duration):
		return nil
	}
}
