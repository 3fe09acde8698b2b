package cluster

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/testfiles"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/controlplane"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/faultproxy"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/simkubelet"
)

var must = testfiles.Must

func podNames(c *Cluster) (names []string) {
	for _, m := range c.NodeInfos() {
		for _, pod := range m.Pods {
			names = append(names, pod.Name.Name)
		}
	}
	return names
}

func TestSourceStartsAnExpiredListOverAndCatchesUpAfterAnOutage(t *testing.T) {
	ctx := t.Context()
	plane, err := controlplane.Start(ctx, controlplane.Options{})
	must(t, err)
	defer func() { must(t, plane.Stop()) }()
	proxy, err := faultproxy.Start(ctx, plane.Config)
	must(t, err)
	defer proxy.Close()
	client, err := NewClient(proxy.Config)
	must(t, err)
	_, err = plane.Nodes().Create(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "worker"}}, metav1.CreateOptions{})
	must(t, err)
	pods := plane.Pods("default")
	create := func(name string) {
		pod := simkubelet.BurstablePod(name)
		pod.Spec.NodeName = "worker"
		_, err := pods.Create(ctx, pod, metav1.CreateOptions{})
		must(t, err)
	}
	byForce := metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}
	for _, name := range []string{"a", "b", "c", "d"} {
		create(name)
	}

	// Pages have two pods. The first token expires, and a pod of the first page ends meanwhile.
	var hasExpired atomic.Bool
	proxy.Intercept(func(request faultproxy.Request, w http.ResponseWriter, r *http.Request) bool {
		if request.Query.Has("continue") && !hasExpired.Swap(true) {
			if err := pods.Delete(ctx, "a", byForce); err != nil {
				t.Error(err)
			}
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(http.StatusGone)
			fmt.Fprint(w, `{"apiVersion": "v1", "kind": "Status", "status": "Failure", "reason": "Expired", "code": 410}`)
			return true
		}
		r.URL.RawQuery = strings.Replace(r.URL.RawQuery, "limit=500", "limit=2", 1)
		return false
	})
	source, err := Load(ctx, client)
	must(t, err)
	if got := podNames(source.Cluster); !hasExpired.Load() || !slices.Equal(got, []string{"b", "c", "d"}) {
		t.Fatalf("loaded %v; a token has expired: %t", got, hasExpired.Load())
	}

	reports := make(chan error, 10)
	go source.Follow(ctx, func(err error) { reports <- err })
	must(t, <-reports)
	proxy.SetFault(faultproxy.Refuse)
	if <-reports == nil {
		t.Fatal("the outage was not reported")
	}
	must(t, pods.Delete(ctx, "b", byForce))
	create("e")
	proxy.SetFault(faultproxy.None)
	must(t, <-reports)
	if got := podNames(source.Cluster); !slices.Equal(got, []string{"c", "d", "e"}) {
		t.Errorf("after the outage there are %v", got)
	}
}
