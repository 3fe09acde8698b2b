//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/e2e/devices"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/e2e/realnode"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/recording"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/restarts"
)

var restartCount = flag.Int("restarts", 0, "the `number` of restarts in TestPreflight, which is skipped without it")

const waitingDropIn = "/etc/kubernetes/kubelet.conf.d/" + restarts.DropInName

// restartConfig is what a drop-in sets.
type restartConfig struct {
	policy, scope string
	wholeCores    bool
}

// restartConfigs are those that the kubelet is restarted with, one after another. The loose ones let pods span zones.
var restartConfigs = []restartConfig{
	{"none", "container", false}, {"none", "container", false}, {"restricted", "container", false},
	{"single-numa-node", "container", false}, {"single-numa-node", "container", false}, {"single-numa-node", "pod", false},
	{"best-effort", "container", false}, {"single-numa-node", "container", false}, {"best-effort", "pod", true},
	{"best-effort", "pod", true}, {"restricted", "container", false}, {"restricted", "pod", false},
}

func (c restartConfig) write(t *testing.T) {
	t.Helper()
	guest(t, fmt.Sprintf(`echo '{"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration", "topologyManagerPolicy": %q,
		"topologyManagerScope": %q, "cpuManagerPolicyOptions": {"full-pcpus-only": "%t"}}' >%s`,
		c.policy, c.scope, c.wholeCores, waitingDropIn))
}

// TestPreflight is `make test-preflight`. Before each restart of the kubelet it asks which pods will die.
func TestPreflight(t *testing.T) {
	if *restartCount == 0 {
		t.Skip("run it with `make test-preflight`")
	}
	installChart(t)
	startDevicePlugin(t)
	t.Cleanup(func() { kubectl(t, "delete", "pods", "--all", "--namespace", workloadNamespace) })
	random := rand.New(rand.NewPCG(*streamSeed, 0))
	var cases []restarts.Case
	var running []*corev1.Pod
	for i := range *restartCount {
		running = renewPods(t, random, running, i)
		config := restartConfigs[i%len(restartConfigs)]
		config.write(t)
		c := restarts.Case{Snapshot: awaitSnapshot(t, config)}
		c.Killed = restartAndCountDead(t, running...)
		cases = append(cases, c)
		must(t, recording.Save(tool(fmt.Sprintf("e2e/logs/restarts-%d.json.gz", *streamSeed)), cases))
		answer, err := c.Ask()
		if err != nil {
			t.Errorf("restart %d: %v", i, err)
		}
		t.Logf("restart %d, with %v beside %d pods: %s; killed %v", i, config, len(running), answer.Summary(), c.Killed)
		running = slices.DeleteFunc(running, func(pod *corev1.Pod) bool {
			_, wasKilled := c.Killed[pod.Name]
			return wasKilled
		})
	}
}

// awaitSnapshot returns the first snapshot that has the drop-in, which the relay copies within a second.
func awaitSnapshot(t *testing.T, config restartConfig) json.RawMessage {
	for ctx := deadline(t); ; {
		must(t, ctx.Err())
		c := restarts.Case{Snapshot: []byte(run(t, "sh", "-ec", "kubectl nrt inspect "+realnode.Name+" --save - 2>/dev/null"))}
		next, err := c.NextPolicy()
		must(t, err)
		if config == (restartConfig{string(next.Topology), string(next.Scope), next.FullPCPUsOnly()}) {
			return c.Snapshot
		}
	}
}

// restartAndCountDead returns the reason of each of the pods that a restart killed, by name.
func restartAndCountDead(t *testing.T, running ...*corev1.Pod) map[string]string {
	t.Helper()
	guest(t, "service stop kubelet\nservice start kubelet")
	return countDead(t, running...)
}

// countDead returns the reason of each of the pods that a kubelet which has just been started kills, by name.
func countDead(t *testing.T, running ...*corev1.Pod) map[string]string {
	t.Helper()
	// A killed pod stays Running until its containers have stopped, but the kubelet sends its event at once, and in order.
	// The marker is younger than the others, so it is judged after them.
	marker := newPod("", "cpu=1000", "memory=64Mi")
	marker.GenerateName = "marker-"
	offerPods(t, marker)
	var rejected map[string]string
	must(t, wait.PollUntilContextCancel(deadline(t), 200*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		var events corev1.EventList
		err := node.Core().Get().Namespace(workloadNamespace).Resource("events").Do(ctx).Into(&events)
		rejected = map[string]string{}
		for _, event := range events.Items {
			if strings.HasSuffix(event.Reason, "Error") || strings.HasPrefix(event.Reason, "OutOf") {
				rejected[event.InvolvedObject.Name] = event.Reason
			}
		}
		return rejected[marker.Name] != "", err
	}))
	killed := map[string]string{}
	for _, pod := range running {
		if reason := rejected[pod.Name]; reason != "" {
			follow[*corev1.Pod](t, node.Pods(workloadNamespace), pod.Name).until("its end", func(pod *corev1.Pod) bool {
				return !isLive(pod)
			})
			killed[pod.Name] = reason
		}
	}
	return killed
}

// offerPods gives pods straight to the kubelet. It returns those that run, and deletes those that were rejected.
func offerPods(t *testing.T, pods ...*corev1.Pod) (running []*corev1.Pod) {
	client := node.Pods(workloadNamespace)
	for _, pod := range pods {
		pod.Spec.NodeName = realnode.Name
		created, err := client.Create(deadline(t), pod, metav1.CreateOptions{})
		must(t, err)
		pod.Name = created.Name
	}
	for _, pod := range pods {
		if isLive(follow[*corev1.Pod](t, client, pod.Name).until("its start",
			func(pod *corev1.Pod) bool { return pod.Status.Phase != corev1.PodPending })) {
			running = append(running, pod)
		} else {
			must(t, client.Delete(deadline(t), pod.Name, metav1.DeleteOptions{}))
		}
	}
	return running
}

// renewPods ends the oldest pod, or those beyond two, and offers new ones until one is admitted. It returns those that run.
func renewPods(t *testing.T, random *rand.Rand, running []*corev1.Pod, round int) []*corev1.Pod {
	if len(running) > 1 {
		ended := max(1, len(running)-2)
		deletePods(t, running[:ended]...)
		running = running[ended:]
	}
	for i, before := 0, len(running); i < 10 && len(running) == before; i += 2 {
		first := spanningPod(random, fmt.Sprintf("r%d-%d", round, i))
		second := spanningPod(random, fmt.Sprintf("r%d-%d", round, i+1))
		running = append(running, offerPods(t, first, second)...)
	}
	return running
}

// spanningPod is likely to end up on both zones, where the policy lets it.
func spanningPod(random *rand.Rand, name string) *corev1.Pod {
	newContainer := func(name string) corev1.Container {
		limits := []string{"cpu=" + pick(random, "200m", "200m", "1", "1", "2", "2", "2", "3", "5"),
			"memory=" + pick(random, "64Mi", "64Mi", "128Mi", "700Mi", "700Mi", "1800Mi")}
		extras := pick(random, nil, nil, nil, []string{devices.NIC + "=1"}, []string{devices.NIC + "=3"}, []string{"hugepages-2Mi=96Mi"})
		return container(name, append(limits, extras...)...)
	}
	pod := newPod(name)
	// A network of its own would cost the emulated node seconds.
	pod.Spec.HostNetwork = true
	pod.Spec.Containers = []corev1.Container{newContainer("app")}
	switch random.IntN(6) {
	case 0, 1, 2:
		pod.Spec.Containers = append(pod.Spec.Containers, newContainer("second"))
	case 3:
		pod.Spec.InitContainers = []corev1.Container{newContainer("setup")}
		pod.Spec.InitContainers[0].Command = []string{"true"}
	case 4:
		pod.Spec.InitContainers = []corev1.Container{newContainer("sidecar")}
		pod.Spec.InitContainers[0].RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
	}
	return pod
}

// testPodScopeWaits has a pod on two zones, which the pod scope does not allow.
func testPodScopeWaits(t *testing.T) {
	split := newPod("split", "cpu=3", "memory=64Mi")
	split.Spec.Containers = append(split.Spec.Containers, container("second", "cpu=2", "memory=64Mi"))
	whole := newPod("whole", "cpu=500m", "memory=64Mi")
	runPods(t, split, whole)
	expectText(t, kubectl(t, "nrt", "preflight"), "Node worker-1: a restart would kill no pod")

	t.Cleanup(func() { restartKubelet(t, "rm -f "+waitingDropIn) })
	restartConfig{policy: "single-numa-node", scope: "pod"}.write(t)
	awaitDoctor(t, "topologyManagerScope from container to pod; a restart would kill default/split (TopologyAffinityError)")
	awaitAnswer(t, "doctor", "topologyManagerScope from container to pod; a restart would kill default/split", "exit status 1")
	answer, err := try(t, "kubectl", "nrt", "preflight", realnode.Name)
	save(t, "preflight.txt", answer)
	expectText(t, answer+fmt.Sprint(err), "puts 1 pod at risk", "default/split  would be killed", "exit status 1")
	if killed := restartAndCountDead(t, split, whole); len(killed) != 1 || killed[split.Name] != "TopologyAffinityError" {
		t.Errorf("the kubelet killed %v", killed)
	}
	// The kubelet's last status has the stopped containers, and no reason any more.
	follow[*corev1.Pod](t, node.Pods(workloadNamespace), split.Name).until("its last status", func(pod *corev1.Pod) bool {
		return len(pod.Status.ContainerStatuses) > 0 && pod.Status.ContainerStatuses[0].State.Terminated != nil
	})
	save(t, "split.yaml", kubectl(t, "get", "pod", split.Name, "-o", "yaml"))
	awaitAnswer(t, "why split", "until the kubelet restarted", "Set topologyManagerScope back to container")
}
