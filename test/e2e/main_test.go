//go:build e2e

// Package e2e tests the image and the chart on a real node. Run it with `make e2e`.
// The tests share one node, and so run one at a time.
package e2e

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/e2e/realnode"
)

// patience bounds each wait. An emulated node beside a busy host takes 30 s to start a pod.
const patience = 3 * time.Minute

var (
	tools = flag.String("tools", "", "the `directory` that `make e2e` fills")
	node  *realnode.Node
)

func TestMain(m *testing.M) {
	flag.Parse()
	if err := runOnNode(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runOnNode(m *testing.M) (err error) {
	if *tools == "" {
		return errors.New("run these tests with `make e2e`")
	}
	start := time.Now()
	node, err = realnode.Start(context.Background(), realnode.Options{
		BinDir:       tool("node/bin"),
		KernelDir:    tool("kernel"),
		DevicePlugin: tool("e2e/device-plugin"),
		Images:       []string{tool("e2e/image.tar")},
		LogDir:       tool("e2e/logs"),
	})
	if err != nil {
		return err
	}
	fmt.Printf("The node was Ready after %s. Logs: %s\n", time.Since(start).Round(time.Second), tool("e2e/logs"))
	m.Run()
	return node.Stop()
}

func tool(name string) string { return filepath.Join(*tools, name) }

// deadline is not t.Context(), which has ended by the time of a cleanup.
func deadline(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	return ctx
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
