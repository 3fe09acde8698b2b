package bench

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/faultproxy"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/nrtwatch"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/simkubelet"
)

const fleetSize = 200

// fleet is many exporters, each a process with its own node and connection, behind one counting proxy.
type fleet struct {
	*rig
	nodes   []*testNode
	proxy   *faultproxy.Proxy
	results table
}

func BenchmarkFleet(b *testing.B) {
	f := &fleet{rig: newRig(b), nodes: make([]*testNode, fleetSize)}
	f.proxy = f.newProxy()
	f.results.add("Phase", "Took", "Writes", "Lists and gets", "Watches", "Refused connections", "Most in one second", "To exporters", "From exporters")
	defer f.results.print(b)
	f.createMany(fleetSize, func(i int) (err error) {
		f.nodes[i], err = f.buildNode(fmt.Sprint("node-", i), light)
		return err
	})

	f.phase("All start at once", func() {
		for _, n := range f.nodes {
			f.startExporter(n, f.proxy.Config)
		}
		f.awaitAll()
	})
	f.phase("Idle, from the start", func() { time.Sleep(150 * time.Second) })
	f.phase("Churn: 150 pods come and 150 go", f.churn)
	f.phase("The API server is down, and every node changes", func() {
		back := time.Now().Add(time.Minute)
		f.proxy.SetFault(faultproxy.Refuse)
		f.plane.KillAPIServer()
		for _, n := range f.nodes {
			f.must(n.Kubelet.RegisterPlugin("example.com/gpu", simkubelet.SmallMachine().Devices(1)))
		}
		time.Sleep(time.Until(back))
		f.must(f.plane.StartAPIServer(f.ctx))
	})
	f.phase("It is back, until every object is right", func() {
		f.proxy.SetFault(faultproxy.None)
		f.awaitAll()
	})
	f.phase("The first 10 s after", func() { time.Sleep(10 * time.Second) })
}

func (f *fleet) churn() {
	pace := time.Tick(meanGap)
	for _, i := range rand.Perm(fleetSize)[:150] {
		<-pace
		n := f.nodes[i]
		f.must(n.Run(f.ctx, n.nextHolder()))
		time.Sleep(meanGap / 2)
		f.must(n.Delete(f.ctx, n.holders[0]))
	}
	f.awaitAll()
}

func (f *fleet) awaitAll() {
	truths := map[string]simkubelet.Amounts{}
	for _, n := range f.nodes {
		truths[n.Name] = n.Kubelet.Available()
	}
	f.must(wait.PollUntilContextTimeout(f.ctx, 250*time.Millisecond, 3*time.Minute, true, func(ctx context.Context) (bool, error) {
		objects, err := f.plane.Topologies().List(ctx, metav1.ListOptions{})
		if err != nil {
			return false, err
		}
		for _, object := range objects.Items {
			if (nrtwatch.Version{NodeResourceTopology: &object}).Offers(truths[object.Name]) {
				delete(truths, object.Name)
			}
		}
		return len(truths) == 0, nil
	}))
}

// phase adds a row with the traffic while run runs.
func (f *fleet) phase(name string, run func()) {
	progress("%s", name)
	began, first := time.Now(), len(f.proxy.Requests())
	sentBefore, receivedBefore := f.proxy.Bytes()
	run()
	took, requests := time.Since(began), f.proxy.Requests()[first:]
	sent, received := f.proxy.Bytes()

	verbs, perSecond := map[faultproxy.Verb]int{}, make([]int, time.Since(began)/time.Second+1)
	for _, request := range requests {
		verbs[request.Verb]++
		perSecond[request.At.Sub(began)/time.Second]++
	}
	f.results.add(name, fmt.Sprintf("%.1f s", took.Seconds()),
		fmt.Sprint(verbs[faultproxy.Create]+verbs[faultproxy.Update]+verbs[faultproxy.Patch]),
		fmt.Sprint(verbs[faultproxy.List]+verbs[faultproxy.Get]), fmt.Sprint(verbs[faultproxy.Watch]), fmt.Sprint(verbs[faultproxy.Connect]),
		fmt.Sprint(slices.Max(perSecond)), fmt.Sprint((sent-sentBefore)/1000, " kB"), fmt.Sprint((received-receivedBefore)/1000, " kB"))
}
