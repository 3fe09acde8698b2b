package bench

import (
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/faultproxy"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/simkubelet"
)

// outages are the lengths of a fault. Each subject gets one, so that the fault ends at different points of the backoff.
var outages = durations{time.Second, 2 * time.Second, 3 * time.Second, 5 * time.Second, 8 * time.Second}

// subject is an exporter behind its own proxy, with a 60 s poll.
type subject struct {
	*testNode
	proxy    *faultproxy.Proxy
	exporter running
}

// fault begins, and returns how to end it.
type fault func(s subject) (end func())

func BenchmarkRecovery(b *testing.B) {
	r := newRig(b)
	results := table{{"Fault", "Right again after: median / worst", "Target", ""}}
	defer results.print(b)
	add := func(name string, target time.Duration, took durations) {
		worst := took.percentile(100)
		results.add(name, fmt.Sprintf("%.3f s / %.3f s", took.percentile(50).Seconds(), worst.Seconds()), target.String(), verdict(worst <= target))
	}
	for _, f := range []faultproxy.Fault{faultproxy.Refuse, faultproxy.TooManyRequests, faultproxy.InternalError, faultproxy.Unavailable} {
		add("API server: "+f.String(), 5*time.Second, r.recoveries(proxyFault(f)))
	}
	add("API server: never answers", 10*time.Second, r.recoveries(proxyFault(faultproxy.Hang)))
	add("Kubelet: never answers", 10*time.Second, r.recoveries(kubeletFault(simkubelet.Hang)))
	add("Kubelet: rate-limits", 5*time.Second, r.recoveries(kubeletFault(simkubelet.RateLimited)))
	add("Kubelet: restarts", 5*time.Second, r.recoveries(func(s subject) func() {
		restart := s.Kubelet.BeginRestart()
		r.must(restart.Through(simkubelet.SocketDown))
		return func() { r.must(restart.Finish()) }
	}))
	add("Watches dropped", 5*time.Second, r.reactions(func(s subject) {
		s.proxy.DropWatches()
		r.must(r.plane.Topologies().Delete(r.ctx, s.Name, metav1.DeleteOptions{}))
	}))
	add("Object deleted", time.Second, r.reactions(func(s subject) {
		r.must(r.plane.Topologies().Delete(r.ctx, s.Name, metav1.DeleteOptions{}))
	}))
	add("Object edited", time.Second, r.reactions(func(s subject) {
		_, err := r.plane.Topologies().Patch(r.ctx, s.Name, types.MergePatchType, []byte(`{"zones":[]}`), metav1.PatchOptions{})
		r.must(err)
	}))
	add("CRD reinstalled", 5*time.Second, r.crdRecoveries())
	add("SIGTERM in a hung call, until exit 0", 2*time.Second, r.shutdowns())
	r.measureTouchStorm(&results)
}

func proxyFault(f faultproxy.Fault) fault {
	return func(s subject) func() {
		s.proxy.SetFault(f)
		return func() { s.proxy.SetFault(faultproxy.None) }
	}
}

func kubeletFault(f simkubelet.Fault) fault {
	return func(s subject) func() {
		s.Kubelet.SetFaults(simkubelet.Faults{List: f, Allocatable: f})
		return func() { s.Kubelet.SetFaults(simkubelet.Faults{}) }
	}
}

// withSubjects gives each measurement new exporters, so that none starts with a backoff from the last.
func (r *rig) withSubjects(measure func([]subject) durations) durations {
	subjects := make([]subject, len(outages))
	for i := range subjects {
		s := subject{testNode: r.newNode(fmt.Sprint("node-", time.Now().UnixNano()), light), proxy: r.newProxy()}
		s.exporter = r.startExporter(s.testNode, s.proxy.Config, "--sleep-interval=60s")
		defer s.exporter.stop()
		s.awaitNumbers(0)
		subjects[i] = s
	}
	// client-go takes a watch that ends in its first second as a failure.
	time.Sleep(2 * settle)
	return measure(subjects)
}

// recoveries runs a pod during the fault, and times from the fault's end until its numbers are published.
func (r *rig) recoveries(begin fault) durations {
	return r.withSubjects(func(subjects []subject) (took durations) {
		ends, ended := make([]func(), len(subjects)), make([]time.Time, len(subjects))
		start := time.Now()
		for i, s := range subjects {
			ends[i] = begin(s)
			r.must(s.Run(r.ctx, s.nextHolder()))
			// Only the kubelet's reply shows a new plugin's zones.
			r.must(s.Kubelet.RegisterPlugin("example.com/gpu", simkubelet.SmallMachine().Devices(1)))
		}
		for i, outage := range outages {
			time.Sleep(time.Until(start.Add(outage)))
			ended[i] = time.Now()
			ends[i]()
		}
		for i, s := range subjects {
			took = append(took, s.awaitNumbers(0).SeenAt.Sub(ended[i]))
		}
		return took
	})
}

// reactions times from the start of a disturbance until the object is back.
func (r *rig) reactions(disturb func(subject)) durations {
	return r.withSubjects(func(subjects []subject) (took durations) {
		for _, s := range subjects {
			next, began := s.objects.Len(), time.Now()
			disturb(s)
			took = append(took, s.awaitNumbers(next).SeenAt.Sub(began))
		}
		return took
	})
}

func (r *rig) crdRecoveries() durations {
	return r.withSubjects(func(subjects []subject) (took durations) {
		r.must(r.plane.DeleteCRD(r.ctx))
		time.Sleep(outages.percentile(50))
		var next []int
		for _, s := range subjects {
			next = append(next, s.objects.Len())
		}
		r.must(r.plane.InstallCRD(r.ctx))
		installed := time.Now()
		for i, s := range subjects {
			took = append(took, s.awaitNumbers(next[i]).SeenAt.Sub(installed))
		}
		return took
	})
}

func (r *rig) shutdowns() durations {
	return r.withSubjects(func(subjects []subject) (took durations) {
		for i, s := range subjects {
			[]fault{proxyFault(faultproxy.Hang), kubeletFault(simkubelet.Hang)}[i%2](s)
			r.must(s.Touch())
			time.Sleep(quietGap)
			began := time.Now()
			if status, err := s.exporter.Terminate(r.ctx); err != nil || status != 0 {
				r.Fatalf("after SIGTERM: exit status %d, error %v", status, err)
			}
			took = append(took, time.Since(began))
		}
		return took
	})
}
