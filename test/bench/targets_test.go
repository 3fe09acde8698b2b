package bench

import (
	"fmt"
	"os"
	"testing"
	"time"
)

func BenchmarkTargets(b *testing.B) {
	r := newRig(b)
	results := table{{"Measure", "Result", "Target", ""}}
	defer results.print()

	progress("the usual node")
	n, twin := r.newNode("usual-node", usual), r.newNode("usual-twin", usual)
	// This comes first, while the cluster has two Nodes.
	bytesAmongFew := r.bytesToStart(n)
	usualCost := r.measureUsual(n, twin, &results)

	progress("ten times the size")
	r.measureLarge(usualCost, &results)

	progress("a large cluster")
	r.measureAPICost(twin, bytesAmongFew, &results)
}

// loneCost is what one round of lone admissions takes.
type loneCost struct{ latency, floor, cpu time.Duration }

func (r *rig) measureLone(n *node, f *floor, pid, rounds int) loneCost {
	before := r.usageOf(pid).cpu
	exporter, floor := loneAdmissions(n, f, rounds)
	return loneCost{exporter.percentile(50), floor.percentile(50), (r.usageOf(pid).cpu - before) / time.Duration(rounds)}
}

func (c loneCost) String() string {
	return fmt.Sprintf("%.2f× (%s, floor %s)", ratio(c.latency, c.floor), ms(c.latency), ms(c.floor))
}

func (r *rig) measureUsual(n, twin *node, results *table) loneCost {
	exporter := r.startExporter(n, r.identity)
	defer exporter.Kill()
	f := r.newFloor(twin, n.awaitNumbers(n.objects.Len()))

	lone := r.measureLone(n, f, exporter.PID(), 40)
	results.add("A lone admission: median over the floor", lone.String(), "at most 1.1×", verdict(ratio(lone.latency, lone.floor) <= 1.1))
	addChurn(results, "100 admissions and ends with touches: p50 / p99 over the floor", churnInTurns(n, f, true))

	time.Sleep(time.Second) // The last touch may still be acknowledged.
	before := r.usageOf(exporter.PID())
	churn := churnInTurns(n, f, false)
	after := r.usageOf(exporter.PID())
	addChurn(results, "The same with no touch", churn)
	results.add("Writes for those, with no touch", fmt.Sprintf("%d for %d changes", churn.writes, churn.steps), "one for each change at most", verdict(churn.writes <= churn.steps))
	cpu := (after.cpu - before.cpu) / time.Duration(churn.writes)
	results.add("CPU for each write", ms(cpu), "under 2.5 ms", verdict(cpu < 2500*time.Microsecond))
	addMemory(results, "Peak RSS", after.peakRSS, 25)

	binary, err := os.Stat(r.binary)
	r.must(err)
	addMemory(results, "Binary", float64(binary.Size())/mebibyte, 22)
	return lone
}

func (r *rig) measureLarge(usualCost loneCost, results *table) {
	n, twin := r.newNode("large-node", large), r.newNode("large-twin", large)
	exporter := r.startExporter(n, r.identity)
	defer exporter.Kill()
	lone := r.measureLone(n, r.newFloor(twin, n.awaitNumbers(0)), exporter.PID(), 10)
	n.churn(20, true)

	addMemory(results, "Ten times the size: peak RSS", r.usageOf(exporter.PID()).peakRSS, 40)
	results.add("Ten times the size: a lone admission over the floor", lone.String(), "", "")
	latency, cpu := ratio(lone.latency, usualCost.latency), ratio(lone.cpu, usualCost.cpu)
	results.add("Ten times the size: time / CPU over the usual node's", fmt.Sprintf("%.1f× / %.1f×", latency, cpu), "at most 10×", verdict(max(latency, cpu) <= 10))
}

func addChurn(results *table, measure string, churn churnResult) {
	p50, p99, floor := churn.exporter.percentile(50), churn.exporter.percentile(99), churn.floor.percentile(50)
	result := fmt.Sprintf("%.2f× / %.2f× (%s / %s, floor %s)", ratio(p50, floor), ratio(p99, floor), ms(p50), ms(p99), ms(floor))
	results.add(measure, result, "at most 1.5× / 6×", verdict(ratio(p50, floor) <= 1.5 && ratio(p99, floor) <= 6))
}

func addMemory(results *table, measure string, mebibytes, target float64) {
	results.add(measure, fmt.Sprintf("%.1f MiB", mebibytes), fmt.Sprintf("%.0f MiB", target), verdict(mebibytes <= target))
}
