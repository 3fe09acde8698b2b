package scheduler

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/cpuset"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/simkubelet"
)

const (
	// These are the plugins of KAI's defaults that bear on lone pods, and its NUMA plugin.
	kaiConfig = `
actions: allocate, preempt
tiers:
  - plugins: [{name: predicates}, {name: proportion}, {name: priority}, {name: nodeavailability}, {name: resourcetype},
      {name: minruntime}, {name: sg-nodelocalgreedy}, {name: nodeplacement}, {name: topology}, {name: numa}]
`
	queue = `
apiVersion: scheduling.run.ai/v2
kind: Queue
metadata: {name: %s}
spec:
  parentQueue: %q
  resources:
    cpu: {quota: -1, limit: -1, overQuotaWeight: 1}
    gpu: {quota: -1, limit: -1, overQuotaWeight: 1}
    memory: {quota: -1, limit: -1, overQuotaWeight: 1}
`
	podGroup = `
apiVersion: scheduling.run.ai/v2alpha2
kind: PodGroup
metadata: {namespace: %s, name: %s}
spec: {minMember: 1, queue: team, priorityClassName: %q}
`
)

var bindRequests = schema.GroupVersionResource{Group: "scheduling.run.ai", Version: "v1alpha2", Resource: "bindrequests"}

func (s *suite) command(t *testing.T, stdin string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(bounded(t), filepath.Join(s.plane.BinDir, "kubectl"), append(args, "--kubeconfig="+s.plane.Kubeconfig, "--cache-dir="+s.plane.Dir)...)
	cmd.Stdin = strings.NewReader(stdin)
	return cmd
}

func (s *suite) kubectl(t *testing.T, stdin string, args ...string) {
	t.Helper()
	if output, err := s.command(t, stdin, args...).CombinedOutput(); err != nil {
		t.Fatalf("kubectl %s: %v\n%s", args, err, output)
	}
}

// kaiNode is a node with KAI's scheduler. The test stands in for its binder and its pod grouper.
type kaiNode struct {
	*testNode
	suite *suite
}

func (s *suite) startForKAI(t *testing.T, config simkubelet.Config, machine simkubelet.Machine, gpus []simkubelet.Device) *kaiNode {
	n := &kaiNode{testNode: s.startNode(t, simkubelet.Options{Machine: machine, Config: config}, gpus, "--scheduler=kai", "--annotate-pods"), suite: s}
	t.Cleanup(func() { s.kubectl(t, "", "delete", "bindrequests,podgroups", "--all", "--namespace", n.Name) })
	return n
}

// startKAI comes after the pods that KAI must know of, since nothing tells when its cache has seen an annotation.
func (n *kaiNode) startKAI() {
	n.launch(os.Getenv("KAI"), []string{
		"--scheduler-conf=" + n.writeFile("kai.yaml", kaiConfig), "--listen-address=127.0.0.1:0", "--plugin-server-port=0", "--schedule-period=200ms",
	})
}

func (n *kaiNode) stored(pod *corev1.Pod) *corev1.Pod {
	stored, err := n.plane.Pods(n.Name).Get(bounded(n.t), pod.Name, metav1.GetOptions{})
	must(n.t, err)
	return stored
}

// runForeign runs a pod that another scheduler placed, so that KAI has no prediction of its zone.
func (n *kaiNode) runForeign(pod *corev1.Pod) *corev1.Pod {
	n.t.Helper()
	must(n.t, n.Run(bounded(n.t), pod))
	n.eventually("the annotation of "+pod.Name, func() bool { return n.stored(pod).Annotations["kai.scheduler/numa-placement-observed"] != "" })
	return pod
}

func (n *kaiNode) create(pod *corev1.Pod) *corev1.Pod {
	n.suite.kubectl(n.t, fmt.Sprintf(podGroup, n.Name, pod.Name, pod.Spec.PriorityClassName), "create", "-f", "-")
	pod.Annotations = map[string]string{"pod-group-name": pod.Name}
	// KAI waits for the ConfigMap of the token's volume, which no controller makes here.
	pod.Spec.AutomountServiceAccountToken = new(false)
	return n.submit("kai-scheduler", pod)
}

func (n *kaiNode) isPlaced(pod *corev1.Pod) bool {
	_, err := n.plane.Dynamic.Resource(bindRequests).Namespace(n.Name).Get(bounded(n.t), pod.Name, metav1.GetOptions{})
	return err == nil
}

// expectPlaced binds the pod as KAI asks, and has the kubelet admit it.
func (n *kaiNode) expectPlaced(pod *corev1.Pod) {
	n.t.Helper()
	n.eventually(pod.Name+" to be placed", func() bool { return n.isPlaced(pod) })
	binding := &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: pod.Name}, Target: corev1.ObjectReference{Name: n.Name}}
	must(n.t, n.plane.Core().Post().Namespace(n.Name).Resource("pods").Name(pod.Name).SubResource("binding").Body(binding).Do(bounded(n.t)).Error())
	n.start(pod)
}

func (n *kaiNode) expectRefused(pod *corev1.Pod) *corev1.Pod {
	n.t.Helper()
	n.eventually("a verdict on the zones for "+pod.Name, func() bool {
		return n.isPlaced(pod) || slices.ContainsFunc(n.stored(pod).Status.Conditions, func(c corev1.PodCondition) bool {
			return strings.Contains(c.Message, "cannot NUMA-align")
		})
	})
	if n.isPlaced(pod) {
		n.t.Fatalf("%s is placed, though no zone has room for it", pod.Name)
	}
	return pod
}

func gpuPod(name string, cpus, gpus int) *corev1.Pod {
	return simkubelet.NewPod(name, simkubelet.NewContainer("app", simkubelet.Limits{"cpu": fmt.Sprint(cpus), "memory": "1Gi", gpu: fmt.Sprint(gpus)}))
}

func TestKAI(t *testing.T) {
	s := newSuite(t, "KAI", "KAI_CRDS")
	s.kubectl(t, "", "apply", "--server-side", "-f", os.Getenv("KAI_CRDS"))
	for _, kind := range []string{"bindrequests", "queues", "podgroups"} {
		must(t, wait.PollUntilContextCancel(bounded(t), 50*time.Millisecond, true, func(context.Context) (bool, error) {
			return s.command(t, "", "get", kind+".scheduling.run.ai").Run() == nil, nil
		}))
	}
	s.kubectl(t, fmt.Sprintf(queue, "department", "")+"---"+fmt.Sprintf(queue, "team", "department"), "create", "-f", "-")
	s.kubectl(t, "", "create", "priorityclass", "urgent", "--value=90")

	for _, policy := range []simkubelet.TopologyPolicy{simkubelet.SingleNUMANode, simkubelet.Restricted} {
		config := simkubelet.Config{TopologyPolicy: policy}
		t.Run(string(policy)+"/beside another scheduler's pods, and after one ends", func(t *testing.T) {
			n := s.startForKAI(t, config, twoZones(), nil)
			ending := n.runForeign(cpuPod("foreign-0", 5))
			n.runForeign(cpuPod("foreign-1", 4))
			n.startKAI()
			large := n.expectRefused(n.create(cpuPod("large", 5)))
			n.expectPlaced(n.create(cpuPod("small", 4)))
			must(t, n.Complete(bounded(t), ending))
			n.expectPlaced(large)
		})
		t.Run(string(policy)+"/GPUs, and what an init container holds", func(t *testing.T) {
			n := s.startForKAI(t, config, twoZones(), twoZones().Devices(2))
			withInit := cpuPod("foreign-0", 1)
			withInit.Spec.InitContainers = cpuPod("", 6).Spec.Containers
			withInit.Spec.InitContainers[0].Name = "setup"
			n.runForeign(withInit)
			n.runForeign(gpuPod("foreign-1", 2, 1))
			n.startKAI()
			// Zone 0 has two GPUs and one CPU left, and zone 1 one GPU and six CPUs.
			n.expectRefused(n.create(gpuPod("two-gpus", 2, 2)))
			n.expectPlaced(n.create(gpuPod("one-gpu", 2, 1)))
		})
		t.Run(string(policy)+"/the memory manager off, and sparse ids", func(t *testing.T) {
			machine := twoZones()
			machine[1].ID = 8
			n := s.startForKAI(t, simkubelet.Config{TopologyPolicy: policy, MemoryManagerOff: true}, machine, nil)
			n.runForeign(cpuPod("foreign-0", 4))
			n.runForeign(cpuPod("foreign-1", 4))
			n.startKAI()
			n.expectRefused(n.create(cpuPod("large", 5)))
			// This is more memory than a zone has, which matters only if memory is listed.
			n.expectPlaced(n.create(simkubelet.GuaranteedPod("wide", "4", "24Gi")))
		})
		t.Run(string(policy)+"/a GPU on two zones", func(t *testing.T) {
			gpus := []simkubelet.Device{{ID: "a", Zones: []int{0, 1}}, {ID: "b", Zones: []int{0, 1}}, {ID: "c", Zones: []int{0}}}
			n := s.startForKAI(t, config, twoZones(), gpus)
			n.runForeign(gpuPod("foreign", 6, 1))
			n.startKAI()
			// The taken GPU is gone from zone 1 as well, and the free one on two zones serves a pod there.
			n.expectRefused(n.create(gpuPod("two-gpus", 4, 2)))
			n.expectPlaced(n.create(gpuPod("one-gpu", 4, 1)))
		})
		t.Run(string(policy)+"/whole cores", func(t *testing.T) {
			machine := twoZones()
			machine[0].ReservedCPUs = machine[0].ReservedCPUs.Union(cpuset.New(2))
			n := s.startForKAI(t, simkubelet.Config{TopologyPolicy: policy, FullPCPUsOnly: true}, machine, nil)
			n.runForeign(cpuPod("foreign", 6))
			n.startKAI()
			n.expectRefused(n.create(cpuPod("six", 6)))
			n.expectPlaced(n.create(cpuPod("four", 4)))
		})
		t.Run(string(policy)+"/a preemption ends one pod", func(t *testing.T) {
			testPreemption(t, s.startForKAI(t, config, twoZones(), nil))
		})
	}
}

// testPreemption fails if the object withholds what a terminating pod holds: KAI then evicts a second one.
func testPreemption(t *testing.T, n *kaiNode) {
	must(t, n.SetAllocatable(bounded(t), simkubelet.Limits{"cpu": "15", "memory": "32Gi", "pods": "110"}))
	n.startKAI()
	var running []*corev1.Pod
	for _, name := range []string{"first", "second"} {
		pod := cpuPod(name, 6)
		pod.Spec.TerminationGracePeriodSeconds = new(int64(300))
		running = append(running, n.create(pod))
		n.expectPlaced(running[len(running)-1])
	}
	victims := func() []*corev1.Pod {
		return slices.DeleteFunc(slices.Clone(running), func(pod *corev1.Pod) bool { return n.stored(pod).DeletionTimestamp == nil })
	}
	urgent := cpuPod("urgent", 6)
	urgent.Spec.PriorityClassName = "urgent"
	urgent = n.create(urgent)
	n.eventually("an eviction", func() bool { return len(victims()) > 0 })
	// Each of these shows that KAI has begun another cycle, and so finished the one before.
	for _, name := range []string{"later-1", "later-2", "later-3"} {
		n.expectPlaced(n.create(simkubelet.GuaranteedPod(name, "100m", "16Mi")))
	}
	evicted := victims()
	if len(evicted) != 1 {
		t.Fatalf("%d pods are evicted, want one", len(evicted))
	}
	must(t, n.Delete(bounded(t), evicted[0]))
	n.expectPlaced(urgent)
}
