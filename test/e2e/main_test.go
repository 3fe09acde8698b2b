//go:build e2e

// Package e2e tests the image and the chart on a real node. Run it with `make e2e`.
// The tests share one node, and so run one at a time.
package e2e

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/e2e/realnode"
)

// patience bounds each wait. On a busy host the emulated node takes minutes to roll out a DaemonSet.
const patience = 6 * time.Minute

var (
	tools      = flag.String("tools", "", "the `directory` that `make e2e` fills")
	kubernetes = flag.String("kubernetes", "", "the `directory` with the kubelet and the other programs of its version")
	image      = flag.String("image", "", "an OCI `archive` for the node, in place of the exporter's own")
	zoneCount  = flag.Int("zones", 2, "the `number` of the node's zones; only TestOracle is written for 4")
	node       *realnode.Node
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
	images := []string{cmp.Or(*image, tool("e2e/image.tar"))}
	if *previous != "" {
		images = append(images, filepath.Join(*previous, "dist/image.tar"))
	}
	// The stream of pods runs the scheduler on the host, and the oracle needs none.
	if *streamLength+*oracleLength == 0 || *streamUpsets {
		images = append(images, tool("e2e/kube-scheduler.tar"))
		if err := writeStockSchedulerImage(images[len(images)-1]); err != nil {
			return err
		}
	}
	if schedulerBinary != "" && *streamLength == 0 {
		images = append(images, tool("e2e/scheduler.tar"))
		if err := writeSchedulerImage(images[len(images)-1]); err != nil {
			return err
		}
	}
	node, err = realnode.Start(context.Background(), realnode.Options{
		Zones:        *zoneCount,
		BinDir:       *kubernetes,
		KernelDir:    tool("kernel"),
		DevicePlugin: tool("e2e/device-plugin"),
		Programs:     []string{filepath.Join("../../bin", product)},
		Images:       images,
		LogDir:       tool("e2e/logs"),
	})
	if err != nil {
		return err
	}
	fmt.Printf("The node was Ready after %s. Logs: %s\n", time.Since(start).Round(time.Second), tool("e2e/logs"))
	m.Run()
	return node.Stop()
}

// kubeletBefore tells whether the node's kubelet is older than a version such as 1.33.
func kubeletBefore(t *testing.T, minor string) bool {
	object, err := node.Nodes().Get(deadline(t), realnode.Name, metav1.GetOptions{})
	must(t, err)
	return version.MustParse(object.Status.NodeInfo.KubeletVersion).LessThan(version.MustParse(minor))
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
