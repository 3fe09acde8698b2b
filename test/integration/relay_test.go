package integration

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/relay/volume"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/exporterproc"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/nrtwatch"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/simkubelet"
)

func (n *node) relayDir() string { return filepath.Join(n.Dir, "relay") }

func (n *node) startRelay() *exporterproc.Exporter {
	n.t.Helper()
	relay, err := exporterproc.Start(n.t.Context(), relayBinary, []string{
		"--out=" + n.relayDir(), "--kubelet-dir=" + n.Kubelet.Dir,
		"--device-plugins-dir=" + filepath.Join(n.Kubelet.Dir, "device-plugins"), "--config-file=" + n.Kubelet.ConfigFile,
	}, nil)
	must(n.t, err)
	n.t.Cleanup(relay.Kill)
	eventually(n.t, "the relay", func() bool { return volume.Relay(n.relayDir()).Check() == nil })
	return relay
}

func newRelayedNode(t *testing.T, options simkubelet.Options) *node {
	t.Helper()
	n := newKAINode(t, options)
	must(t, os.Mkdir(n.relayDir(), 0o700))
	return n
}

func podWithInit(name string, init, app simkubelet.Limits) *corev1.Pod {
	pod := simkubelet.NewPod(name, simkubelet.NewContainer("app", app))
	pod.Spec.InitContainers = []corev1.Container{simkubelet.NewContainer("setup", init)}
	return pod
}

// runInit leaves a pod with its init container running, and all of that container's memory held.
func (n *node) runInit(pod *corev1.Pod) *corev1.Pod {
	n.t.Helper()
	must(n.t, n.Bind(bounded(n.t), pod))
	must(n.t, n.Kubelet.Admit(pod))
	must(n.t, n.SetPhase(bounded(n.t), pod, corev1.PodRunning))
	return pod
}

func TestNothingHeldIsOfferedWhateverTheRelayDoes(t *testing.T) {
	t.Parallel()
	// Each fault returns its end.
	faults := map[string]func(n *node) func(){
		"late": func(n *node) func() { return func() { n.startRelay() } },
		"dead": func(n *node) func() {
			n.startRelay().Kill()
			return func() { n.startRelay() }
		},
		"stuck": func(n *node) func() {
			pid := n.startRelay().PID()
			must(n.t, syscall.Kill(pid, syscall.SIGSTOP))
			return func() { must(n.t, syscall.Kill(pid, syscall.SIGCONT)) }
		},
	}
	for faultName, cause := range faults {
		for podName, limits := range map[string][2]simkubelet.Limits{
			"more CPUs and memory": {{"cpu": "3", "memory": "2Gi"}, {"cpu": "1", "memory": "1Gi"}},
			"more memory":          {{"cpu": "500m", "memory": "4Gi"}, {"cpu": "500m", "memory": "1Gi"}},
			"the only whole CPUs":  {{"cpu": "3", "memory": "1Gi"}, {"cpu": "500m", "memory": "1Gi"}},
		} {
			t.Run(faultName+" beside an init container with "+podName, func(t *testing.T) {
				t.Parallel()
				n := newRelayedNode(t, simkubelet.Options{})
				end := cause(n)
				n.start("--relay-dir=" + n.relayDir())
				n.awaitTruth()
				pod := n.runInit(podWithInit("app", limits[0], limits[1]))
				n.await("the app's memory", func(v nrtwatch.Version) bool { return v.Available()[0][corev1.ResourceMemory] < 8*simkubelet.Gi })
				n.awaitLists(3)
				end()
				n.awaitTruth(pod)
				for _, v := range n.objects.Since(0) {
					if v.Hashes(pod) && !v.OffersAtMost(n.Kubelet.Available()) {
						t.Errorf("the fingerprint matched with %s", v)
					}
				}
			})
		}
	}
}

func TestKAIKeepsWhatIsKnownWhileTheRelayIsAway(t *testing.T) {
	t.Parallel()
	n := newRelayedNode(t, simkubelet.Options{})
	flags := append([]string{"--relay-dir=" + n.relayDir()}, kaiFlags...)
	large := func(name string) *corev1.Pod {
		return n.runInit(podWithInit(name, simkubelet.Limits{"cpu": "3", "memory": "1Gi"}, simkubelet.Limits{"cpu": "2", "memory": "1Gi"}))
	}
	const whole = `[{"zone":"node-0","amount":{"cpu":"3","memory":"1073741824"}}]`
	earlier := large("earlier")
	n.setPlacement(earlier, strconv.Quote(whole))
	n.start(flags...)
	later := large("later")
	n.awaitPlacement(later, appOn(1))
	if placement, groups := n.placementOf(earlier), n.annotationOf(later, groupsKey); placement != whole || groups != "null" {
		t.Errorf("the earlier pod's placement is %s, and the later one's groups are %s", placement, groups)
	}
	n.startRelay()
	n.awaitPlacement(later, strings.Replace(whole, "node-0", "node-1", 1))
}

func TestRelayFollowsAReplacedDirectoryOrEnds(t *testing.T) {
	t.Parallel()
	n := newRelayedNode(t, simkubelet.Options{})
	relay := n.startRelay()
	must(t, os.Rename(n.Kubelet.Dir, n.Kubelet.Dir+".old"))
	writeFile(t, filepath.Join(n.Kubelet.Dir, "cpu_manager_state"), "new")
	// Which of the two depends on whether the kernel has Landlock. The kubelet restarts a container that ends.
	eventually(t, "the new file, or the relay's end", func() bool {
		select {
		case <-relay.Exited():
			return true
		default:
			copied, _ := os.ReadFile(filepath.Join(n.relayDir(), "cpu_manager_state"))
			return string(copied) == "new"
		}
	})
}
