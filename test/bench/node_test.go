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

func (s size) machine() simkubelet.Machine {
	return simkubelet.UniformMachine(s.zones, s.cpus/s.zones, 256*simkubelet.Gi)
}

func (s size) nics() []simkubelet.Device { return s.machine().Devices(s.devices / s.zones) }

// testNode is a simulated node with running pods.
type testNode struct {
	*simnode.Node
	*podMaker
	rig     *rig
	objects *nrtwatch.Recorder
}

// newNode returns a node with a watch on its object.
func (r *rig) newNode(name string, s size) *testNode {
	n, err := r.buildNode(name, s)
	r.must(err)
	n.objects, err = nrtwatch.Start(r.ctx, r.plane.Client, name)
	r.must(err)
	return n
}

func (r *rig) buildNode(name string, s size) (*testNode, error) {
	simulated, err := simnode.New(r.ctx, r.plane.Client, name, simkubelet.Options{Machine: s.machine()})
	if err != nil {
		return nil, err
	}
	r.Cleanup(func() { r.must(simulated.Close()) })
	n := &testNode{Node: simulated, podMaker: newPodMaker(), rig: r}
	if err := n.Kubelet.RegisterPlugin(nic, s.nics()); err != nil {
		return nil, err
	}
	// An exporter keeps asking a kubelet that has just started.
	if err := n.Kubelet.Backdate(); err != nil {
		return nil, err
	}
	for _, pod := range n.population(s.pods) {
		if err := n.Run(r.ctx, pod); err != nil {
			return nil, err
		}
	}
	return n, nil
}

// podMaker makes the same pods for every node.
type podMaker struct {
	source *rand.PCG
	random *rand.Rand
	made   int
	// holders are the running Guaranteed pods, oldest first.
	holders []*corev1.Pod
}

func newPodMaker() *podMaker {
	source := rand.NewPCG(1, 1)
	return &podMaker{source: source, random: rand.New(source)}
}

// population returns the pods that a node starts with.
func (m *podMaker) population(count int) []*corev1.Pod {
	pods := make([]*corev1.Pod, count)
	for i := range pods {
		if pods[i] = dressed(simkubelet.BurstablePod(fmt.Sprint("shared-", i))); i%5 < 3 {
			pods[i] = m.nextHolder()
			m.holders = append(m.holders, pods[i])
		}
	}
	return pods
}

// nextHolder returns a new Guaranteed pod. Its memory is random, so that the numbers tell the node's states apart.
func (m *podMaker) nextHolder() *corev1.Pod {
	m.made++
	limits := simkubelet.Limits{"cpu": "2", "memory": fmt.Sprint(100_000+m.random.IntN(2_000_000), "Ki")}
	if m.made%2 == 0 {
		limits[nic] = "1"
	}
	return dressed(simkubelet.NewPod(fmt.Sprint("pinned-", m.made), simkubelet.NewContainer("app", limits)))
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
func (n *testNode) awaitNumbers(from int) nrtwatch.Version {
	return n.awaitOffer(from, n.Kubelet.Available())
}

func (n *testNode) awaitOffer(from int, truth simkubelet.Amounts) nrtwatch.Version {
	ctx, cancel := context.WithTimeout(n.rig.ctx, 90*time.Second)
	defer cancel()
	version, err := n.objects.AwaitFrom(ctx, from, func(v nrtwatch.Version) bool { return v.Offers(truth) })
	n.rig.must(err)
	return version
}
