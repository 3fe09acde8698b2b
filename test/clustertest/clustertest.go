// Package clustertest makes the objects of a cluster for tests that need no API server: Nodes, Pods, and the
// NodeResourceTopology that the real exporter would publish for a simple kubelet.
package clustertest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/accounting"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/ledger"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node/nodetest"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/nrt"
	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/nrtupdater"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/simkubelet"
)

// Kubelet gives each container its CPUs on the first zone that has enough. It shares no code with package admission.
type Kubelet struct {
	Name string
	// Zones has the allocatable CPUs of each.
	Zones []int
	// held has the CPU ids of each container, by pod.
	held map[types.UID][][]int
	// stopped has the pods whose CPUs are free again, though the exporter goes on charging them.
	stopped sets.Set[types.UID]
}

// NewKubelet returns one that runs nothing.
func NewKubelet(name string, zones ...int) *Kubelet {
	return &Kubelet{name, zones, map[types.UID][][]int{}, sets.New[types.UID]()}
}

// Clone returns a kubelet that changes apart from this one.
func (k *Kubelet) Clone() *Kubelet {
	return &Kubelet{k.Name, k.Zones, maps.Clone(k.held), k.stopped.Clone()}
}

// idsPerZone spaces out the CPUs' ids, so that an id tells its zone.
const idsPerZone = 64

func (k *Kubelet) cpusOf(zone int) (ids []int) {
	for i := range k.Zones[zone] {
		ids = append(ids, zone*idsPerZone+i)
	}
	return ids
}

// Admit returns false if the pod is rejected.
func (k *Kubelet) Admit(pod *corev1.Pod) bool {
	var taken []int
	for uid, containers := range k.held {
		if !k.stopped.Has(uid) {
			taken = append(taken, slices.Concat(containers...)...)
		}
	}
	var containers [][]int
	for i, c := range pod.Spec.Containers {
		wanted := int(c.Resources.Requests.Cpu().Value())
		for zone := 0; zone < len(k.Zones) && len(containers) == i; zone++ {
			free := slices.DeleteFunc(k.cpusOf(zone), func(id int) bool { return slices.Contains(taken, id) })
			if len(free) >= wanted {
				containers = append(containers, free[:wanted])
				taken = append(taken, free[:wanted]...)
			}
		}
		if len(containers) == i {
			return false
		}
	}
	k.held[pod.UID] = containers
	return true
}

// Stop frees what a pod holds for the next admission, before its status shows its end.
func (k *Kubelet) Stop(pod *corev1.Pod) { k.stopped.Insert(pod.UID) }

// End frees what a pod holds.
func (k *Kubelet) End(pod *corev1.Pod) { delete(k.held, pod.UID) }

// Holds tells whether a pod is admitted and has not ended.
func (k *Kubelet) Holds(pod *corev1.Pod) bool { return k.held[pod.UID] != nil }

// Node returns the Node. Its totals have room for spare more CPUs than the zones do.
func (k *Kubelet) Node(spare int) *corev1.Node {
	for _, cpus := range k.Zones {
		spare += cpus
	}
	limits := simkubelet.Limits{"cpu": strconv.Itoa(spare), "memory": "1Ti", "pods": "110"}
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: k.Name, Labels: map[string]string{corev1.LabelHostname: k.Name}},
		Status: corev1.NodeStatus{
			Allocatable: simkubelet.NewContainer("", limits).Resources.Limits,
			NodeInfo:    corev1.NodeSystemInfo{KubeletVersion: "v1.34.3"},
		},
	}
}

// Object returns what an exporter publishes that sees this kubelet and these Pod objects.
func (k *Kubelet) Object(pods ...*corev1.Pod) *v1alpha2.NodeResourceTopology {
	r := &node.Reading{At: time.Now(), KubeletStarted: time.Now().Add(-time.Hour), HasPodObjects: true}
	r.Policy = node.Policy{Topology: node.SingleNUMANode, Scope: node.ContainerScope, CPU: node.CPUStatic, Memory: node.MemoryNone}
	for zone := range k.Zones {
		distances := slices.Repeat([]int64{21}, len(k.Zones))
		distances[zone] = 10
		r.Machine.Zones = append(r.Machine.Zones, node.Zone{ID: zone, CPUs: k.cpusOf(zone), MemoryBytes: 64 * nodetest.Gi, Distances: distances})
		r.Allocatable.CPUs = append(r.Allocatable.CPUs, k.cpusOf(zone)...)
	}
	for _, pod := range slices.SortedFunc(slices.Values(pods), func(a, b *corev1.Pod) int { return cmp.Compare(a.Name, b.Name) }) {
		trimmed := node.TrimPod(pod)
		listed := node.PodResources{Name: trimmed.Name}
		for i, cpus := range k.held[pod.UID] {
			listed.Containers = append(listed.Containers, node.ContainerResources{Name: pod.Spec.Containers[i].Name, Resources: node.Resources{CPUs: cpus}})
		}
		r.PodObjects = append(r.PodObjects, trimmed)
		if k.Holds(pod) {
			r.Listed = append(r.Listed, listed)
		}
	}
	report := accounting.Build(ledger.Replay(r, ledger.History{MemoryOff: true}, nil), accounting.Exclusions{})
	return nrt.Profile{}.Object(report).Content.Object(metav1.ObjectMeta{Name: k.Name}, nrtupdater.Stamp{ReadAt: r.At})
}

// Pod returns a Pending, Guaranteed pod whose UID is its name, with a container for each number of CPUs.
func Pod(name string, priority int32, cpus ...int) *corev1.Pod {
	pod := simkubelet.NewPod(name)
	pod.UID = types.UID(name)
	pod.CreationTimestamp = metav1.Now()
	pod.Spec.Priority = &priority
	pod.Status.Phase = corev1.PodPending
	for i, count := range cpus {
		limits := simkubelet.Limits{"cpu": strconv.Itoa(count), "memory": "1Gi"}
		pod.Spec.Containers = append(pod.Spec.Containers, simkubelet.NewContainer(fmt.Sprint("c", i), limits))
	}
	return pod
}

// Scene is one node in a cache, with the kubelet behind it.
type Scene struct {
	Cache   *cluster.Cluster
	Kubelet *Kubelet
	// Pods has those that are bound to the node.
	Pods []*corev1.Pod
}

// NewScene adds a node with an exporter to a cache.
func NewScene(cache *cluster.Cluster, name string, zones ...int) *Scene {
	s := &Scene{Cache: cache, Kubelet: NewKubelet(name, zones...)}
	cache.SetNode(s.Kubelet.Node(0))
	s.Publish()
	return s
}

// Publish has the exporter write.
func (s *Scene) Publish() { s.Cache.SetObject(s.Kubelet.Object(s.Pods...)) }

// Bind binds a pod. Neither the kubelet nor the exporter acts.
func (s *Scene) Bind(pod *corev1.Pod) *corev1.Pod {
	pod.Spec.NodeName = s.Kubelet.Name
	s.Pods = append(s.Pods, pod)
	s.Cache.SetPod(pod)
	return pod
}

// Start has the kubelet admit a bound pod, and report that. It panics if the pod does not fit.
func (s *Scene) Start(pod *corev1.Pod) *corev1.Pod {
	if !s.Kubelet.Admit(pod) {
		panic("the kubelet rejects " + pod.Name)
	}
	pod.Status.Phase = corev1.PodRunning
	s.Cache.SetPod(pod)
	return pod
}

// Run binds and starts pods, and has the exporter write.
func (s *Scene) Run(pods ...*corev1.Pod) {
	for _, pod := range pods {
		s.Start(s.Bind(pod))
	}
	s.Publish()
}

// Terminate begins a pod's deletion.
func (s *Scene) Terminate(pod *corev1.Pod) {
	pod.DeletionTimestamp = new(metav1.Now())
	s.Cache.SetPod(pod)
}

// Remove ends a pod and deletes it. The exporter does not write.
func (s *Scene) Remove(pod *corev1.Pod) {
	s.Kubelet.End(pod)
	s.Pods = slices.DeleteFunc(s.Pods, func(other *corev1.Pod) bool { return other == pod })
	s.Cache.DeletePod(node.TrimPod(pod).Name)
}
