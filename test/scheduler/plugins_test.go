package scheduler

import (
	"fmt"
	"os"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/cpuset"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/exporterproc"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/simkubelet"
)

// The cache takes new numbers, and a rejected pod may be tried again, once a second.
const pluginsConfig = `
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection: {kubeconfig: %q}
leaderElection: {leaderElect: false}
podMaxBackoffSeconds: 1
profiles:
  - schedulerName: topology-aware
    plugins: {multiPoint: {enabled: [{name: NodeResourceTopologyMatch}]}}
    pluginConfig:
      - name: NodeResourceTopologyMatch
        args: {cacheResyncPeriodSeconds: 1, cache: {informerMode: %s}}
`

// pluginsNode is a node with the scheduler of kubernetes-sigs/scheduler-plugins.
type pluginsNode struct {
	*testNode
	scheduler *exporterproc.Exporter
}

func (s *suite) startWithPlugins(t *testing.T, options simkubelet.Options, informerMode string, exporterFlags ...string) pluginsNode {
	n := s.startNode(t, options, nil, append(exporterFlags, "--scheduler-informer-mode="+informerMode)...)
	config := n.writeFile("scheduler.yaml", fmt.Sprintf(pluginsConfig, n.plane.Kubeconfig, informerMode))
	return pluginsNode{n, n.launch(os.Getenv("SCHEDULER"), []string{"--config=" + config, "--secure-port=0", "-v=2"})}
}

func (n pluginsNode) isBound(pod *corev1.Pod) bool {
	stored, err := n.plane.Pods(n.Name).Get(bounded(n.t), pod.Name, metav1.GetOptions{})
	must(n.t, err)
	return stored.Spec.NodeName != ""
}

func (n pluginsNode) create(pod *corev1.Pod) *corev1.Pod { return n.submit("topology-aware", pod) }

func (n pluginsNode) awaitBinding(pod *corev1.Pod) *corev1.Pod {
	n.t.Helper()
	n.eventually(pod.Name+" to be bound", func() bool { return n.isBound(pod) })
	return pod
}

func (n pluginsNode) run(pod *corev1.Pod) *corev1.Pod {
	n.t.Helper()
	return n.start(n.awaitBinding(n.create(pod)))
}

// expectPending sees the scheduler reject the pod four more times. That spans at least two resyncs of its cache.
func (n pluginsNode) expectPending(pod *corev1.Pod) {
	n.t.Helper()
	rejections := func() int { return len(n.scheduler.Log.Lines(`Unable to schedule pod.*/` + pod.Name + `"`)) }
	enough := rejections() + 4
	n.eventually("rejections of "+pod.Name, func() bool { return rejections() >= enough || n.isBound(pod) })
	if n.isBound(pod) {
		n.t.Fatalf("%s is bound, though no zone will have room for it", pod.Name)
	}
}

func TestSchedulerPlugins(t *testing.T) {
	s := newSuite(t, "SCHEDULER")
	// This has the scheduler retry a rejected pod sooner.
	const quickHeartbeat = "--heartbeat-interval=500ms"
	usual := simkubelet.Options{Machine: twoZones()}

	// The scheduler charges the first pod to both zones, until a matching fingerprint tells it better.
	fillBothZones := func(n pluginsNode) (first, third *corev1.Pod) {
		n.t.Helper()
		first = n.run(cpuPod("first", 6))
		n.run(cpuPod("second", 6))
		third = n.create(cpuPod("third", 3))
		n.expectPending(third)
		return first, third
	}

	t.Run("a second large pod", func(t *testing.T) {
		fillBothZones(s.startWithPlugins(t, usual, "Dedicated", quickHeartbeat))
	})
	for _, mode := range []string{"Dedicated", "Shared"} {
		t.Run("beside a finished Job with "+mode+" informers", func(t *testing.T) {
			n := s.startWithPlugins(t, usual, mode, quickHeartbeat)
			job, third := fillBothZones(n)
			must(t, n.Complete(bounded(t), job))
			n.start(n.awaitBinding(third))
		})
	}
	t.Run("on a quiet node", func(t *testing.T) {
		n := s.startWithPlugins(t, usual, "Dedicated")
		first := n.awaitBinding(n.create(cpuPod("first", 6)))
		n.start(first)
		// Every change of the first pod is over. Only the default heartbeat has the scheduler try the second again.
		n.eventually("a heartbeat", func() bool {
			object, err := n.plane.Topologies().Get(bounded(t), n.Name, metav1.GetOptions{})
			return err == nil && object.Generation > 1 && object.Annotations["k8stopoawareschedwg/rte-update"] == "periodic"
		})
		n.run(cpuPod("second", 6))
	})
	t.Run("between a binding and its admission", func(t *testing.T) {
		machine := twoZones()
		machine[1].ReservedCPUs = cpuset.New(8, 9, 10, 11)
		n := s.startWithPlugins(t, simkubelet.Options{Machine: machine}, "Dedicated", quickHeartbeat)
		// The scheduler never resyncs a node on which it sees no pod at all.
		n.run(simkubelet.BurstablePod("agent"))
		first, second := n.create(cpuPod("first", 6)), n.create(cpuPod("second", 6))
		n.awaitBinding(first)
		n.expectPending(second)
		n.start(first)
		n.expectPending(second)
		n.run(cpuPod("small", 4))
	})
	t.Run("after a pod that the kubelet refused", func(t *testing.T) {
		n := s.startWithPlugins(t, usual, "Dedicated", quickHeartbeat)
		must(t, n.SetPhase(bounded(t), n.awaitBinding(n.create(cpuPod("refused", 6))), corev1.PodFailed))
		n.run(cpuPod("next", 8))
	})
	t.Run("sparse ids", func(t *testing.T) {
		machine := twoZones()
		machine[1].ID = 8
		fillBothZones(s.startWithPlugins(t, simkubelet.Options{Machine: machine}, "Dedicated", quickHeartbeat))
	})
	t.Run("the memory manager off", func(t *testing.T) {
		fillBothZones(s.startWithPlugins(t, simkubelet.Options{Machine: twoZones(), Config: simkubelet.Config{MemoryManagerOff: true}}, "Dedicated", quickHeartbeat))
	})
}
