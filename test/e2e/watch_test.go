//go:build e2e

package e2e

import (
	"context"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/e2e/realnode"
)

type topology = v1alpha2.NodeResourceTopology

type watchable interface {
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// history follows every version of one object, starting with the current one.
type history[T runtime.Object] struct {
	t      *testing.T
	events <-chan watch.Event
	// versions holds what until has seen so far.
	versions []T
}

func follow[T runtime.Object](t *testing.T, client watchable, name string) *history[T] {
	t.Helper()
	// From the watch cache. With an etcd too old to report progress, a watch from the latest version times out.
	w, err := client.Watch(t.Context(), metav1.ListOptions{FieldSelector: "metadata.name=" + name, ResourceVersion: "0"})
	must(t, err)
	t.Cleanup(w.Stop)
	return &history[T]{t: t, events: w.ResultChan()}
}

func followTopology(t *testing.T) *history[*topology] {
	t.Helper()
	return follow[*topology](t, node.Topologies(), realnode.Name)
}

// until returns the next version that passes. A deletion on the way fails the test.
func (h *history[T]) until(what string, passes func(T) bool) T {
	h.t.Helper()
	timeout := deadline(h.t).Done()
	for {
		select {
		case event := <-h.events:
			object, ok := event.Object.(T)
			if !ok || event.Type == watch.Deleted {
				h.t.Fatalf("waiting for %s, the watch gave %q: %v", what, event.Type, event.Object)
			}
			h.versions = append(h.versions, object)
			if passes(object) {
				return object
			}
		case <-timeout:
			h.t.Fatalf("timed out waiting for %s. The last version: %+v", what, h.versions[max(0, len(h.versions)-1):])
		}
	}
}

// next returns the next version: at first, the current one.
func (h *history[T]) next() T {
	h.t.Helper()
	return h.until("a version", func(T) bool { return true })
}

// awaitTruth waits until the object has the numbers in the kubelet's state files.
func awaitTruth(t *testing.T) *topology {
	t.Helper()
	want := kubeletAmounts(t)
	var diff string
	defer func() {
		if diff != "" {
			t.Logf("-kubelet +published:\n%s", diff)
		}
	}()
	return followTopology(t).until("the kubelet's numbers", func(object *topology) bool {
		diff = cmp.Diff(want, publishedAmounts(object))
		return diff == ""
	})
}

func attribute(object *topology, name string) string {
	for _, a := range object.Attributes {
		if a.Name == name {
			return a.Value
		}
	}
	return ""
}

func expectAttributes(t *testing.T, object *topology, want map[string]string) {
	t.Helper()
	for name, value := range want {
		if got := attribute(object, name); got != value {
			t.Errorf("attribute %s is %q, want %q", name, got, value)
		}
	}
}
