package bench

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/nrtwatch"
)

var (
	floorTime      = measure{"The floor", " ms", 0}
	loneLatency    = measure{"A lone admission, over the floor", "×", 0}
	churnLatencies = []struct {
		meanGap  time.Duration
		p50, p99 measure
	}{
		{meanGap, measure{"10 changes a second: p50 over the floor", "×", 1.2}, measure{"10 changes a second: p99", "×", 4}},
		{meanGap / 2, measure{"20 changes a second: p50", "×", 1.5}, measure{"20 changes a second: p99", "×", 6}},
	}
	cpuPerWrite      = measure{"CPU for each change that is written, under churn", " ms", 0}
	relayCPUPerWrite = measure{"The relay's CPU for each", " ms", 0}
	callRate         = measure{"Kubelet calls a second, at 20 changes", "", 50}
	usualRSS         = measure{"Peak RSS of the daemon", " MiB", 0}
	podRSS           = measure{"Peak RSS with the relay", " MiB", 36}
	largeRSS         = measure{"Peak RSS of the daemon, at ten times the size", " MiB", 0}
)

// BenchmarkTargets measures every contender on the same seeds, each seed with a new process.
func BenchmarkTargets(b *testing.B) {
	r, results := newRig(b), new(figures)
	defer func() { results.table().print(b) }()
	n, twin := r.newNode("usual-node", usual), r.newNode("usual-twin", usual)
	var f *floor
	for seed := range seeds(b) {
		for _, c := range r.contenders() {
			process, first := r.startAnew(c, n, seed)
			if f == nil {
				f = r.newFloor(twin, first)
			}
			r.measureUsual(c, process, n, f, results)
			process.stop()
		}
	}
}

func BenchmarkLargeNode(b *testing.B) {
	r, results := newRig(b), new(figures)
	defer func() { results.table().print(b) }()
	n := r.newNode("large-node", large)
	for seed := range seeds(b) {
		for _, c := range r.contenders() {
			process, _ := r.startAnew(c, n, seed)
			n.churn(20, meanGap, c.needsTouch)
			results.add(largeRSS, c.name, r.usageOf(process.PID()).peakRSS)
			process.stop()
		}
	}
}

// seeds is five, unless SEEDS says otherwise.
func seeds(b *testing.B) uint64 {
	count, err := strconv.ParseUint(cmp.Or(os.Getenv("SEEDS"), "5"), 10, 8)
	if err != nil {
		b.Fatalf("SEEDS: %v", err)
	}
	return count
}

// startAnew returns the contender's first version of the object, which does not build on another's.
func (r *rig) startAnew(c contender, n *testNode, seed uint64) (running, nrtwatch.Version) {
	if err := r.plane.Topologies().Delete(r.ctx, n.Name, metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
		r.must(err)
	}
	n.source.Seed(seed, 1)
	next := n.objects.Len()
	process := c.start(n)
	return process, n.awaitNumbers(next)
}

func (r *rig) measureUsual(c contender, process running, n *testNode, f *floor, results *figures) {
	add := func(m measure, value float64) { results.add(m, c.name, value) }
	exporter, floor := loneAdmissions(n, f, 15, c.needsTouch, n.numbersSeenAt)
	add(floorTime, milliseconds(floor.percentile(50)))
	add(loneLatency, ratio(exporter.percentile(50), floor.percentile(50)))

	before, writes := r.podUsage(process), n.objects.Len()
	var callsPerSecond float64
	for _, rate := range churnLatencies {
		calls, began := n.Kubelet.Calls().Total(), time.Now()
		exporter, floor := churnInTurns(n, f, rate.meanGap)
		callsPerSecond = float64(n.Kubelet.Calls().Total()-calls) / time.Since(began).Seconds()
		add(rate.p50, ratio(exporter.percentile(50), floor.percentile(50)))
		add(rate.p99, ratio(exporter.percentile(99), floor.percentile(50)))
	}
	after, written := r.podUsage(process), float64(n.objects.Len()-writes)
	add(callRate, callsPerSecond)
	add(cpuPerWrite, milliseconds(after.cpu()-before.cpu())/written)
	add(usualRSS, after.daemon.peakRSS)
	if process.relay != nil {
		add(relayCPUPerWrite, milliseconds(after.relay.cpu-before.relay.cpu)/written)
		add(podRSS, after.daemon.peakRSS+after.relay.peakRSS)
	}
}

func BenchmarkAPICost(b *testing.B) {
	r := newRig(b)
	results := table{{"Measure", "Result", "Target", ""}}
	defer results.print(b)
	binary, err := os.Stat(r.binary)
	r.must(err)
	size := float64(binary.Size()) / mebibyte
	results.add("Stripped binary", fmt.Sprintf("%.1f MiB", size), "", "")
	n := r.newNode("usual-node", usual)
	r.measureAPICost(n, r.bytesToStart(n), &results)
}
