// Package leak checks that reconnecting leaves no goroutine or descriptor behind. Its tests count the whole process's, so none is parallel.
package leak

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/source/kube"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/testfiles"
	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/notification"
	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/podres"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/controlplane"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/simnode"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/simkubelet"
)

const (
	reconnects = 1000
	// slack covers what comes and goes by itself. A leak at each reconnect is a hundred times that.
	slack = 10
)

type usage struct{ goroutines, descriptors int }

func measure(t *testing.T) usage {
	descriptors, err := os.ReadDir("/proc/self/fd")
	testfiles.Must(t, err)
	return usage{runtime.NumGoroutine(), len(descriptors)}
}

func await(t *testing.T, holds func() bool) error {
	return wait.PollUntilContextTimeout(t.Context(), time.Millisecond, time.Minute, true, func(context.Context) (bool, error) { return holds(), nil })
}

// expectFlat runs a round once to warm up, and then as often as asked.
func expectFlat(t *testing.T, rounds int, round func(int)) {
	t.Helper()
	round(0)
	before := measure(t)
	for i := range rounds {
		round(i + 1)
	}
	if await(t, func() bool {
		now := measure(t)
		return now.goroutines <= before.goroutines+slack && now.descriptors <= before.descriptors+slack
	}) != nil {
		t.Errorf("%+v before, %+v after", before, measure(t))
	}
}

func TestKubeletRestarts(t *testing.T) {
	kubelet := simkubelet.StartForTest(t, simkubelet.Options{NoRateLimit: true})
	client := podres.NewClient(kubelet.Socket)
	defer client.Close()
	expectFlat(t, reconnects, func(i int) {
		kubelet.Stop()
		// Every other restart goes unnoticed until the socket is another.
		if i%2 == 0 {
			_, err := client.Read(t.Context())
			testfiles.Refused(t, err, kubelet.Socket)
		}
		testfiles.Must(t, kubelet.Start())
		testfiles.Must(t, await(t, func() bool {
			_, err := client.Read(t.Context())
			return err == nil
		}))
	})
}

func TestAPIConnectionDrops(t *testing.T) {
	plane, err := controlplane.Start(t.Context(), controlplane.Options{})
	testfiles.Must(t, err)
	defer func() { testfiles.Must(t, plane.Stop()) }()
	node, err := simnode.New(t.Context(), plane.Client, "worker", simkubelet.Options{})
	testfiles.Must(t, err)
	defer node.Close()

	// Each mirror backs off between its reconnects, so many share the work.
	const count = 100
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	mirrors := map[*kube.Client]*kube.Mirror[kube.Node]{}
	for range count {
		client, err := kube.Connect(plane.Kubeconfig, "")
		testfiles.Must(t, err)
		defer client.Close()
		mirror := client.View(node.Name).Node
		mirrors[client] = mirror
		running.Go(func() { mirror.Run(ctx, func() {}) })
	}
	expectFlat(t, reconnects/count, func(i int) {
		for client := range mirrors {
			client.Close()
		}
		patch := fmt.Appendf(nil, `{"status":{"allocatable":{"cpu":"%d"}}}`, 100+i)
		_, err := plane.Nodes().Patch(ctx, node.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
		testfiles.Must(t, err)
		for _, mirror := range mirrors {
			testfiles.Must(t, await(t, func() bool {
				nodes := mirror.State().Items
				return len(nodes) == 1 && len(nodes[0].Allocatable) == 1 && nodes[0].Allocatable[0].Count == 1000*int64(100+i)
			}))
		}
	})
}

func TestNotificationDirectoryIsRecreated(t *testing.T) {
	file, trigger := filepath.Join(t.TempDir(), "rte", "notify"), notification.NewTrigger()
	armed := make(chan struct{})
	signal := sync.OnceFunc(func() { close(armed) })
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		if err := trigger.WatchPaths(t.Context(), notification.Paths{NotifyFile: file, Armed: func(error) { signal() }}); err != nil {
			t.Error(err)
			signal()
		}
	})
	<-armed
	expectFlat(t, reconnects, func(int) {
		// The watcher may put the file back while its directory is being removed.
		testfiles.Must(t, await(t, func() bool { return os.RemoveAll(filepath.Dir(file)) == nil }))
		trigger.Take()
		testfiles.Must(t, os.MkdirAll(filepath.Dir(file), 0o755))
		testfiles.Must(t, os.WriteFile(file, []byte("x"), 0o600))
		testfiles.Must(t, await(t, func() bool { return trigger.Take().Causes.Has(notification.Touch) }))
	})
}
