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

func (r *rig) measureLone(n *testNode, f *floor, pid, rounds int) loneCost {
	before := r.usageOf(pid).cpu
	exporter, floor := loneAdmissions(n, f, rounds)
	return loneCost{exporter.percentile(50), floor.percentile(50), (r.usageOf(pid).cpu - before) / time.Duration(rounds)}
}

func (c loneCost) String() string {
	return fmt.Sprintf("%.2f× (%s, floor %s)", ratio(c.latency, c.floor), ms(c.latency), ms(c.floor))
}

func (r *rig) measureUsual(n, twin *testNode, results *table) loneCost {
	exporter := r.startExporter(n, r.identity)
	defer exporter.Kill()
	f := r.newFloor(twin, n.awaitNumbers(n.objects.Len()))

	lone := r.measureLone(n, f, exporter.PID(), 40)
	results.add("A lone admission: median over the floor", lone.String(), "at most 1.1×", verdict(ratio(lone.latency, lone.floor) <= 1.1))
	// The p99 depends on the densest run of changes, so both rounds play the same series.
	series := *n.source
	addChurn(results, "100 admissions and ends with touches: p50 / p99 over the floor", churnInTurns(n, f, exporter.PID(), true))
	*n.source = series
	churn := churnInTurns(n, f, exporter.PID(), false)
	addChurn(results, "The same with no touch", churn)
	results.add("Writes for those 100 changes, with no touch", fmt.Sprint(churn.writes), "one for each change at most", verdict(churn.writes <= len(churn.exporter)))
	results.add("The same among the pods' other steps: 200 changes, 10 a second", wholeLivesInTurns(n, f).String(), "", "")
	addCPU(results, "CPU for each write: one reading and one write", r.cpuPerTouch(n, exporter.PID()))
	addCPU(results, "CPU for each write of the 100 changes, with every reading between", churn.cpu/time.Duration(churn.writes))
	addMemory(results, "Peak RSS", r.usageOf(exporter.PID()).peakRSS, 25)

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

// cpuPerTouch touches an idle node, at gaps that the default limit allows.
func (r *rig) cpuPerTouch(n *testNode, pid int) time.Duration {
	time.Sleep(settle)
	writes, cpu := n.objects.Len(), r.usageOf(pid).cpu
	for range 20 {
		r.must(n.Touch())
		time.Sleep(4 * quietGap)
	}
	return (r.usageOf(pid).cpu - cpu) / time.Duration(n.objects.Len()-writes)
}

func (c churnResult) String() string {
	p50, p99, floor := c.exporter.percentile(50), c.exporter.percentile(99), c.floor.percentile(50)
	return fmt.Sprintf("%.2f× / %.2f× (%s / %s, floor %s)", ratio(p50, floor), ratio(p99, floor), ms(p50), ms(p99), ms(floor))
}

func addChurn(results *table, measure string, churn churnResult) {
	floor := churn.floor.percentile(50)
	met := ratio(churn.exporter.percentile(50), floor) <= 1.5 && ratio(churn.exporter.percentile(99), floor) <= 6
	results.add(measure, churn.String(), "at most 1.5× / 6×", verdict(met))
}

func addCPU(results *table, measure string, cpu time.Duration) {
	results.add(measure, ms(cpu), "under 2.5 ms", verdict(cpu < 2500*time.Microsecond))
}

func addMemory(results *table, measure string, mebibytes, target float64) {
	results.add(measure, fmt.Sprintf("%.1f MiB", mebibytes), fmt.Sprintf("%.0f MiB", target), verdict(mebibytes <= target))
}
