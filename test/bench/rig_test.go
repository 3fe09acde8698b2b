// Package bench measures the binary named by EXPORTER from outside, between a simulated kubelet and a real API server
// over TLS. Each benchmark runs once, prints a table, and fails if it misses a target.
package bench

import (
	"context"
	"fmt"
	"os"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/controlplane"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/faultproxy"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/exporterproc"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/role"
)

// rig is a control plane, and an identity for exporters.
type rig struct {
	*testing.B
	ctx          context.Context
	plane        *controlplane.ControlPlane
	identity     *rest.Config
	binary       string
	lastLaunched *exporterproc.Exporter
}

func newRig(b *testing.B) *rig { return newRigWith(b, controlplane.Options{}) }

func newRigWith(b *testing.B, options controlplane.Options) *rig {
	ctx, cancel := context.WithTimeout(b.Context(), 55*time.Minute)
	b.Cleanup(cancel)
	r := &rig{B: b, ctx: ctx, binary: os.Getenv("EXPORTER")}
	if r.binary == "" {
		b.Fatal("EXPORTER must name the binary to measure, as the Makefile's targets do")
	}
	var err error
	r.plane, err = controlplane.Start(ctx, options)
	r.must(err)
	b.Cleanup(func() { r.must(r.plane.Stop()) })
	// etcd stays on disk, but nodes go to memory: a rename on disk takes so long that it would pass for the exporter's delay.
	b.Setenv("TMPDIR", "/dev/shm")
	r.must(r.plane.CreateNamespace(ctx, "exporter"))
	r.identity, err = role.AnyExporter().Grant(ctx, r.plane, "exporter")
	r.must(err)
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) newProxy() *faultproxy.Proxy {
	proxy, err := faultproxy.Start(r.ctx, r.identity)
	r.must(err)
	r.Cleanup(func() { r.must(proxy.Close()) })
	return proxy
}

// createMany runs create for each number below count, a few at a time.
func (r *rig) createMany(count int, create func(i int) error) {
	var group errgroup.Group
	group.SetLimit(8)
	for i := range count {
		group.Go(func() error { return create(i) })
	}
	r.must(group.Wait())
}

func progress(format string, args ...any) {
	fmt.Fprintf(os.Stderr, time.Now().Format(time.TimeOnly)+" "+format+"\n", args...)
}
