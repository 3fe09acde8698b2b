package bench

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/gateproc"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/nrtwatch"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/simnode"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/simkubelet"
)

const (
	// A burst node has 15 and 16 CPUs to allocate.
	burstZoneCPUs = 16
	burstNodeCPUs = 2*burstZoneCPUs - 1
	burstPods     = 1000
	// defaultQPS is kube-scheduler's own limit, which every contender keeps.
	defaultQPS = 50
	// stalledAfter ends a burst in which no pod has been placed for longer than the scheduler's longest backoff.
	stalledAfter = 13 * time.Second
)

// placer is a scheduler, with or without the gate.
type placer struct {
	name, schedulerName string
	start               func() (stop func())
	// mostSlowdown is the target for its time, over that of kube-scheduler alone. It is zero for a peer.
	mostSlowdown float64
}

// burstFleet is 200 nodes with real exporters, whose kubelets admit what is bound to them.
type burstFleet struct {
	*rig
	nodes  map[string]*simnode.Node
	runner *simnode.Runner
	bursts int
}

// burstResult counts the pods of a burst. took lasts until the last that was placed had been admitted or rejected.
type burstResult struct {
	// fitting counts the unplaced pods that some zone had room for in the end.
	pods, rejected, aligned, unplaced, fitting int
	urgent                                     urgentResult
	took                                       time.Duration
}

func BenchmarkBursts(b *testing.B) {
	b.Run("single-numa-node", func(b *testing.B) {
		f := newBurstFleet(b, simkubelet.SingleNUMANode)
		results := table{{"Seed", "Scheduler", "Rejected", "Left Pending", "Of those, fit", "Took", "Over kube-scheduler", ""}}
		defer results.print(b)
		urgent := table{{"Seed", "Scheduler", "Urgent pods that run", "Rejected", "Victims", "Needless", "Took", ""}}
		defer urgent.print(b)
		for seed := range int(seeds(b)) {
			var others []burstResult
			for _, p := range f.placers() {
				got := f.burst(p, fillingSizes(seed), true)
				others = append(others, got)
				over, mark, urgentMark := ratio(got.took, others[0].took), "", ""
				if p.mostSlowdown > 0 {
					beatsPlugins := os.Getenv("SCHEDULER") == "" || got.took < others[1].took
					mark = verdict(got.rejected+got.fitting == 0 && over <= p.mostSlowdown && beatsPlugins)
					urgentMark = verdict(got.urgent.running == urgentPods && got.urgent.needless == 0)
				}
				results.add(fmt.Sprint(seed+1), p.name, fmt.Sprint(got.rejected), fmt.Sprint(got.unplaced), fmt.Sprint(got.fitting),
					seconds(got.took), fmt.Sprintf("%.2f×", over), mark)
				u := got.urgent
				urgent.add(fmt.Sprint(seed+1), p.name, fmt.Sprint(u.running), fmt.Sprint(u.rejected), fmt.Sprint(u.victims),
					fmt.Sprint(u.needless), seconds(u.took), urgentMark)
			}
		}
	})
	b.Run("best-effort", func(b *testing.B) {
		f := newBurstFleet(b, "best-effort")
		results := table{{"Seed", "Scheduler", "Pods", "Aligned", "Left Pending", "Took", ""}}
		defer results.print(b)
		for seed := range int(seeds(b)) {
			best := 0
			for _, p := range f.placers() {
				got := f.burst(p, burstSizes(seed, func(_, cpus int) bool { return cpus < fleetSize*burstNodeCPUs*80/100 }), false)
				mark := ""
				if p.schedulerName == gateproc.SchedulerName {
					mark = verdict(got.aligned > best)
				}
				best = max(best, got.aligned)
				share := fmt.Sprintf("%.1f%%", 100*float64(got.aligned)/float64(got.pods))
				results.add(fmt.Sprint(seed+1), p.name, fmt.Sprint(got.pods), share, fmt.Sprint(got.unplaced), seconds(got.took), mark)
			}
		}
	})
}

// burstSizes returns the CPUs of each pod.
func burstSizes(seed int, goesOn func(pods, cpus int) bool) (sizes []int) {
	random := rand.New(rand.NewPCG(uint64(seed+1), 0))
	urn := []int{1, 2, 2, 4, 4, 6, 8, 10}
	for cpus := 0; goesOn(len(sizes), cpus); {
		sizes = append(sizes, urn[random.IntN(len(urn))])
		cpus += sizes[len(sizes)-1]
	}
	return sizes
}

// fillingSizes returns those of 1,000 pods that ask for 90% of the fleet.
func fillingSizes(seed int) []int {
	sizes := burstSizes(seed, func(pods, _ int) bool { return pods < burstPods })
	lacking := fleetSize * burstNodeCPUs * 90 / 100
	for _, cpus := range sizes {
		lacking -= cpus
	}
	for i := range lacking {
		sizes[i%burstPods]++
	}
	return sizes
}

func seconds(d time.Duration) string { return fmt.Sprintf("%.1f s", d.Seconds()) }

func newBurstFleet(b *testing.B, policy simkubelet.TopologyPolicy) *burstFleet {
	f := &burstFleet{rig: newGateRig(b), nodes: map[string]*simnode.Node{}}
	f.createPriorityClass()
	var err error
	f.runner, err = simnode.StartRunner(f.ctx, f.plane.Client)
	f.must(err)
	options := simkubelet.Options{Machine: simkubelet.UniformMachine(2, burstZoneCPUs, 64*simkubelet.Gi), Config: simkubelet.Config{TopologyPolicy: policy}}
	for i := range fleetSize {
		n, err := simnode.New(f.ctx, f.plane.Client, fmt.Sprint("node-", i), options)
		f.must(err)
		f.Cleanup(func() { f.must(n.Close()) })
		f.must(n.Kubelet.Backdate())
		f.must(n.SetAllocatable(f.ctx, simkubelet.Limits{"cpu": fmt.Sprint(burstNodeCPUs), "memory": "128Gi", "pods": "110"}))
		// Every real node has such pods, and scheduler-plugins never resyncs a node that has none.
		f.runner.Add(f.ctx, n)
		f.must(n.Bind(f.ctx, simkubelet.NewPod("agent", simkubelet.NewContainer("app", nil))))
		f.startExporter(&testNode{Node: n}, f.identity)
		f.nodes[n.Name] = n
	}
	return f
}

// burst creates all pods at once on the empty fleet, and empties it again.
func (f *burstFleet) burst(p placer, sizes []int, thenUrgent bool) burstResult {
	f.awaitEmpty()
	f.bursts++
	namespace := fmt.Sprint("burst-", f.bursts)
	f.must(f.plane.CreateNamespace(f.ctx, namespace))
	pods := f.plane.Pods(namespace)
	ctx, cancel := context.WithCancel(f.ctx)
	defer cancel()
	placed := make(chan *corev1.Pod, len(sizes)+urgentPods+1)
	seen := sets.New[string]()
	f.must(simnode.FollowPods(ctx, f.plane.Client, namespace, func(pod *corev1.Pod) {
		if pod.Status.Phase != corev1.PodPending && !seen.Has(pod.Name) {
			seen.Insert(pod.Name)
			placed <- pod
		}
	}))
	next := func(within time.Duration) *corev1.Pod {
		select {
		case pod := <-placed:
			return pod
		case <-time.After(within):
			return nil
		}
	}
	create := func(pod *corev1.Pod) error {
		pod.Namespace, pod.UID, pod.Spec.SchedulerName = namespace, "", p.schedulerName
		_, err := pods.Create(f.ctx, pod, metav1.CreateOptions{})
		return err
	}
	stop := p.start()
	// The clock starts once the scheduler has placed a first pod.
	f.must(create(simkubelet.NewPod("first", simkubelet.NewContainer("app", nil))))
	if next(stalledAfter) == nil {
		f.Fatal(p.name, " places no pod")
	}

	began := time.Now()
	created := make(chan struct{})
	go func() {
		defer close(created)
		f.createMany(len(sizes), func(i int) error {
			return create(simkubelet.GuaranteedPod(fmt.Sprint("pod-", i), fmt.Sprint(sizes[i]), "1Gi"))
		})
	}()
	result := burstResult{pods: len(sizes), unplaced: len(sizes)}
	for result.unplaced > 0 {
		pod := next(stalledAfter)
		if pod == nil {
			break
		}
		result.took = time.Since(began)
		result.unplaced--
		if pod.Status.Phase == corev1.PodFailed {
			result.rejected++
		} else if f.isAligned(pod) {
			result.aligned++
		}
	}
	<-created
	result.fitting = f.removeWaiting(namespace)
	if thenUrgent {
		result.urgent = f.preempt(namespace, create, next)
	}
	progress("%s: %+v", p.name, result)
	stop()
	_, err := f.runner.Rejected()
	f.must(err)
	// One request for all of them would time out.
	left := f.podsIn(namespace)
	f.createMany(len(left), func(i int) error {
		if err := pods.Delete(f.ctx, left[i].Name, metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
			return err
		}
		return nil
	})
	return result
}

func (f *burstFleet) isAligned(pod *corev1.Pod) bool {
	zones := 0
	for _, held := range f.nodes[pod.Spec.NodeName].Kubelet.Held(pod) {
		if held[corev1.ResourceCPU] > 0 {
			zones++
		}
	}
	return zones == 1
}

// awaitEmpty returns when only the agents are left, and every object offers all.
func (f *burstFleet) awaitEmpty() {
	f.must(wait.PollUntilContextTimeout(f.ctx, time.Second, 5*time.Minute, false, func(ctx context.Context) (bool, error) {
		pods, podsErr := f.plane.Pods("").List(ctx, metav1.ListOptions{})
		objects, err := f.plane.Topologies().List(ctx, metav1.ListOptions{})
		if err := cmp.Or(podsErr, err); err != nil {
			return false, err
		}
		isBehind := func(object v1alpha2.NodeResourceTopology) bool {
			return !nrtwatch.Version{NodeResourceTopology: &object}.Offers(f.nodes[object.Name].Kubelet.Available())
		}
		return len(pods.Items) == fleetSize && len(objects.Items) == fleetSize && !slices.ContainsFunc(objects.Items, isBehind), nil
	}))
}
