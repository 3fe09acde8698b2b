package bench

import (
	"fmt"
	"testing"
	"time"
)

// BenchmarkSoak fails if memory or descriptors grow. Every minute of churn ends with a kubelet restart and dropped watches.
func BenchmarkSoak(b *testing.B) {
	const minutes, warmUp = 15, 3
	r := newRig(b)
	n, proxy := r.newNode("soak", usual), r.newProxy()
	exporter := r.startExporter(n, proxy.Config)
	n.awaitNumbers(0)
	results := table{{"Minute", "Admissions and ends", "Writes", "RSS", "Peak RSS", "Descriptors"}}
	defer results.print(b)

	var warm, last usage
	changes, start := 0, time.Now()
	for minute := 1; minute <= minutes; minute++ {
		for time.Since(start) < time.Duration(minute)*time.Minute {
			changes += len(n.churn(20, meanGap, minute%2 == 0))
		}
		// A descriptor that a cycle has open for a moment is no leak.
		last = r.usageOf(exporter.PID())
		time.Sleep(stepGap)
		last.descriptors = min(last.descriptors, r.usageOf(exporter.PID()).descriptors)
		if minute == warmUp {
			warm = last
		}
		results.add(fmt.Sprint(minute), fmt.Sprint(changes), fmt.Sprint(n.objects.Len()), fmt.Sprintf("%.1f MiB", last.rss), fmt.Sprintf("%.1f MiB", last.peakRSS), fmt.Sprint(last.descriptors))
		progress("minute %d: %.1f MiB, %d descriptors", minute, last.rss, last.descriptors)
		r.must(n.Kubelet.BeginRestart().Finish())
		proxy.DropWatches()
	}
	if last.peakRSS > warm.peakRSS+1.5 || last.descriptors > warm.descriptors {
		b.Errorf("from minute %d to %d, usage grew from %+v to %+v", warmUp, minutes, warm, last)
	}
}
