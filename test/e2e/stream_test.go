//go:build e2e

package e2e

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/e2e/devices"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/gateproc"
)

var (
	streamLength = flag.Int("pods", 0, "the `number` of pods in TestPodStream, which is skipped without it")
	streamSeed   = flag.Uint64("seed", 1, "the seed of that stream, and of TestOracle")
	streamGate   = flag.Bool("gate", true, "whether that stream has the gate")
	streamPolicy = flag.String("policy", "", "the kubelet's topology `policy` for that stream, if not the usual one")
	streamUpsets = flag.Bool("upsets", false, "whether that stream has the chart's own gate, and upsets it and the exporter")
	streamPeer   = flag.String("install", "", "the `path` of another exporter's chart or manifests, for that stream")
)

const (
	// maxOutstanding is how many of the stream's pods wait or run at once.
	maxOutstanding = 5
	maxBurst       = 3
	maxLifetime    = 3 * time.Second
	// finishedPodsStay is how long a finished pod is left in the API, as a Job's is.
	finishedPodsStay = 15 * time.Second
	sampleInterval   = 500 * time.Millisecond
)

// podKind is a sort of pod in the stream.
type podKind struct {
	name string
	// weight is how often it comes, relative to the others.
	weight               int
	cpus, initCPUs, nics int64
	// finishes is set for a pod that ends by itself.
	finishes bool
}

var podKinds = []podKind{
	{name: "one", weight: 2, cpus: 1},
	{name: "two", weight: 2, cpus: 2},
	{name: "three", weight: 1, cpus: 3},
	{name: "init-two", weight: 1, cpus: 1, initCPUs: 2},
	{name: "init-three", weight: 2, cpus: 1, initCPUs: 3},
	{name: "nic-one", weight: 1, cpus: 1, nics: 1},
	{name: "nic-two", weight: 2, cpus: 2, nics: 1},
	{name: "job", weight: 2, cpus: 1, finishes: true},
}

// streamPod is one pod of the stream. The seed decides everything here.
type streamPod struct {
	podKind
	id string
	// lifetime is how long it runs before it is deleted.
	lifetime time.Duration
}

func (p streamPod) object(scheduler string) *corev1.Pod {
	limits := []string{fmt.Sprint("cpu=", p.cpus), "memory=32Mi"}
	if p.nics > 0 {
		limits = append(limits, fmt.Sprint(devices.NIC, "=", p.nics))
	}
	pod := newPod(p.id, limits...)
	pod.Spec.SchedulerName = scheduler
	// This spares the emulated node the setup of a network, which has no bearing on zones.
	pod.Spec.HostNetwork = true
	if p.finishes {
		pod.Spec.Containers[0].Command = []string{"true"}
	}
	if p.initCPUs > 0 {
		pod.Spec.InitContainers = []corev1.Container{container("setup", fmt.Sprint("cpu=", p.initCPUs), "memory=32Mi")}
		pod.Spec.InitContainers[0].Command = []string{"true"}
	}
	return pod
}

// planStream returns the pods in bursts, each of which is created at once.
func planStream(seed uint64, length int) (bursts [][]streamPod) {
	random := rand.New(rand.NewPCG(seed, 0))
	var urn []podKind
	for _, kind := range podKinds {
		urn = append(urn, slices.Repeat([]podKind{kind}, kind.weight)...)
	}
	for planned := 0; planned < length; {
		burst := make([]streamPod, min(1+random.IntN(maxBurst), length-planned))
		for i := range burst {
			kind := urn[random.IntN(len(urn))]
			planned++
			burst[i] = streamPod{kind, fmt.Sprintf("p%03d-%s", planned, kind.name), time.Duration(random.Int64N(int64(maxLifetime)))}
		}
		bursts = append(bursts, burst)
	}
	return bursts
}

// TestPodStream is `make bench-pods`. It fails if the target in docs/performance.md is missed.
func TestPodStream(t *testing.T) {
	if *streamLength == 0 {
		t.Skip("run it with `make bench-pods`")
	}
	if *streamPolicy == "" {
		startDevicePlugin(t)
	} else {
		kubeletSetup{*streamPolicy, "container", []string{preferClosest}}.apply(t)
	}
	installStreamExporter(t)
	// On a nearly full node the scheduler's plain count of CPUs hides an exporter's errors. This pod keeps the zones
	// unequal: zone 0 has two CPUs left and no NIC, so many pods fit only zone 1, whatever the node has free in all.
	runPods(t, newPod("anchor", "cpu=1", "memory=32Mi", devices.NIC+"=2"))
	awaitTruth(t)
	schedulers := []string{corev1.DefaultSchedulerName, gateproc.SchedulerName}
	if !*streamUpsets {
		schedulers = []string{startStreamScheduler(t)}
	}
	t.Cleanup(func() { kubectl(t, "delete", "pods", "--all", "--namespace", workloadNamespace) })

	census := newCensus(t)
	bursts, restarted := planStream(*streamSeed, *streamLength), *streamUpsets
	upsets := newUpsets(t)
	for ticks := time.Tick(sampleInterval); len(bursts) > 0 || census.outstanding() > 0; <-ticks {
		for _, name := range census.sample() {
			must(t, node.Pods(workloadNamespace).Delete(deadline(t), name, metav1.DeleteOptions{}))
		}
		// A kubelet that is stopped in an admission can leave a CPU out of its state file, and then refuses to start.
		// The stream does not wait for it to be back.
		if !restarted && len(census.pods) >= *streamLength/2 && len(census.last.unadmitted) == 0 {
			guest(t, "service stop kubelet; service start kubelet")
			restarted = true
			census.note("the kubelet is restarted")
		}
		if *streamUpsets {
			upsets.advance(census)
		}
		if len(bursts) > 0 && census.outstanding()+len(bursts[0]) <= maxOutstanding {
			for _, pod := range bursts[0] {
				object := pod.object(schedulers[len(census.pods)%len(schedulers)])
				prepareForKAI(t, object)
				_, err := node.Pods(workloadNamespace).Create(deadline(t), object, metav1.CreateOptions{})
				must(t, err)
				census.add(pod)
			}
			bursts = bursts[1:]
		}
	}
	if *streamUpsets {
		upsets.finish()
	}
	census.report(schedulers[0])
}

func installStreamExporter(t *testing.T) {
	peer := cmp.Or(*streamPeer, "deploy/chart")
	if _, err := os.Stat(filepath.Join(*streamPeer, "Chart.yaml")); err == nil || *streamPeer == "" {
		install := []string{"install", product, peer}
		if kaiBinary != "" {
			install = append(install, "--set", "scheduler.name=kai")
		}
		if *streamUpsets {
			nameStockScheduler(t)
			install = append(install, "--set", "gate.enabled=true")
		}
		deploy(t, func() { helm(t, install...) }, func() { helm(t, "uninstall", product) })
		if *streamUpsets {
			awaitGates(t)
		}
		return
	}
	kubectl(t, "apply", "--server-side", "-f", "deploy/chart/crds")
	deploy(t, func() { kubectl(t, "apply", "--namespace", namespace, "-f", peer) }, func() { kubectl(t, "delete", "--namespace", namespace, "-f", peer) })
}
