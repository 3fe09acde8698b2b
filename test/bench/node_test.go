package bench

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/nrtwatch"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/simnode"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/simkubelet"
)

const nic = corev1.ResourceName("example.com/nic")

// size describes a node. Three pods in five are Guaranteed, and half of those hold a device.
type size struct{ zones, cpus, devices, pods int }

var (
	usual = size{zones: 2, cpus: 256, devices: 128, pods: 100}
	large = size{zones: 16, cpus: 2560, devices: 4096, pods: 1100}
	// light keeps the setup short where pods do not matter.
	light = size{zones: 2, cpus: 256, devices: 128, pods: 10}
)

// node is a simulated node with running pods.
type node struct {
	*simnode.Node
	rig     *rig
	objects *nrtwatch.Recorder
	random  *rand.Rand
	made    int
	// holders are the running Guaranteed pods, oldest first.
	holders []*corev1.Pod
}

// newNode returns a node with a watch on its object. Nodes of one size get the same pods.
func (r *rig) newNode(name string, s size) *node {
	n, err := r.buildNode(name, s)
	r.must(err)
	n.objects, err = nrtwatch.Start(r.ctx, r.plane.Client, name)
	r.must(err)
	return n
}

func (r *rig) buildNode(name string, s size) (*node, error) {
	machine := simkubelet.UniformMachine(s.zones, s.cpus/s.zones, 256*simkubelet.Gi)
	simulated, err := simnode.New(r.ctx, r.plane.Client, name, simkubelet.Options{Machine: machine})
	if err != nil {
		return nil, err
	}
	r.Cleanup(func() { r.must(simulated.Close()) })
	n := &node{Node: simulated, rig: r, random: rand.New(rand.NewPCG(1, 1))}
	if err := n.Kubelet.RegisterPlugin(nic, machine.Devices(s.devices/s.zones)); err != nil {
		return nil, err
	}
	for i := range s.pods {
		pod := dressed(simkubelet.BurstablePod(fmt.Sprint("shared-", i)))
		if i%5 < 3 {
			pod = n.nextHolder()
			n.holders = append(n.holders, pod)
		}
		if err := n.Run(r.ctx, pod); err != nil {
			return nil, err
		}
	}
	return n, nil
}

// nextHolder returns a new Guaranteed pod. Its memory is random, so that the numbers tell the node's states apart.
func (n *node) nextHolder() *corev1.Pod {
	n.made++
	limits := simkubelet.Limits{"cpu": "2", "memory": fmt.Sprint(100_000+n.random.IntN(2_000_000), "Ki")}
	if n.made%2 == 0 {
		limits[nic] = "1"
	}
	return dressed(simkubelet.NewPod(fmt.Sprint("pinned-", n.made), simkubelet.NewContainer("app", limits)))
}

// dressed adds the labels, annotations and environment that make a real Pod a few kB.
func dressed(pod *corev1.Pod) *corev1.Pod {
	pod.Labels = map[string]string{"app.kubernetes.io/name": pod.Name, "pod-template-hash": "7d4b9c8f65"}
	pod.Annotations = map[string]string{"example.com/network-status": strings.Repeat("x", 500)}
	for i := range 15 {
		pod.Spec.Containers[0].Env = append(pod.Spec.Containers[0].Env, corev1.EnvVar{Name: fmt.Sprint("SETTING_", i), Value: strings.Repeat("v", 40)})
	}
	return pod
}

// awaitNumbers returns the first version from an index on that offers what the kubelet has free now.
func (n *node) awaitNumbers(from int) nrtwatch.Version {
	return n.awaitOffer(from, n.Kubelet.Available())
}

func (n *node) awaitOffer(from int, truth simkubelet.Amounts) nrtwatch.Version {
	ctx, cancel := context.WithTimeout(n.rig.ctx, 90*time.Second)
	defer cancel()
	version, err := n.objects.AwaitFrom(ctx, from, func(v nrtwatch.Version) bool { return v.Offers(truth) })
	n.rig.must(err)
	return version
}
