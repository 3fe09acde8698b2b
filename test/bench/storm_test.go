package bench

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
)

func (r *rig) measureTouchStorm(results *table) {
	n := r.newNode("storm", usual)
	exporter := r.startExporter(n, r.identity, "--sleep-interval=60s")
	defer exporter.stop()
	n.awaitNumbers(0)

	ctx, stop := context.WithCancel(r.ctx)
	defer stop()
	var storm errgroup.Group
	touches, began := 0, time.Now()
	storm.Go(func() (err error) {
		for ; ctx.Err() == nil && err == nil; touches++ {
			time.Sleep(time.Until(began.Add(time.Duration(touches) * time.Second / 3000)))
			err = n.Touch()
		}
		return err
	})
	const window = 10
	time.Sleep(time.Second)
	writes, calls := n.objects.Len(), n.Kubelet.Calls().Total()
	time.Sleep(window * time.Second)
	writeRate, callRate := float64(n.objects.Len()-writes)/window, float64(n.Kubelet.Calls().Total()-calls)/window
	changes := n.churn(40, meanGap, false)
	stop()
	r.must(storm.Wait())

	results.add(fmt.Sprintf("%.0f touches a second", float64(touches)/time.Since(began).Seconds()),
		fmt.Sprintf("%.1f writes and %.0f kubelet calls a second", writeRate, callRate), "about 1; under 50", verdict(writeRate <= 1.2 && callRate < 50))
	results.add("A change among those touches", ms(changes.percentile(50))+" / "+ms(changes.percentile(100)), "", "")
}
