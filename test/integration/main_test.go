// Package integration tests the built binary from outside, between a simulated kubelet and a real API server.
//
// Unless a test is about the poll, the poll is far longer than any wait: what a test sees, an event caused.
package integration

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/controlplane"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/exporterproc"
)

var (
	// plane is shared by the tests that leave the CRD alone.
	plane                       *controlplane.ControlPlane
	binary, plugin, relayBinary string
)

func TestMain(m *testing.M) {
	if err := runAll(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runAll(m *testing.M) error {
	// The tests mostly wait, so more of them can run than there are CPUs. The command line still overrides this.
	if err := flag.Set("test.parallel", "12"); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "integration-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	ctx, cancel := context.WithTimeout(context.Background(), 9*time.Minute)
	defer cancel()
	var setup errgroup.Group
	setup.Go(func() (err error) {
		if binary, err = exporterproc.Build(ctx, dir); err == nil {
			plugin, err = exporterproc.BuildPlugin(ctx, dir)
		}
		return err
	})
	setup.Go(func() (err error) {
		relayBinary, err = exporterproc.BuildRelay(ctx, dir)
		return err
	})
	setup.Go(func() (err error) {
		plane, err = controlplane.Start(ctx, controlplane.Options{})
		return err
	})
	if err = setup.Wait(); err == nil {
		m.Run()
	}
	if plane != nil {
		err = errors.Join(err, plane.Stop())
	}
	return err
}
