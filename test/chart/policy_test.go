//go:build e2e

package chart

import (
	"fmt"
	"strings"
	"testing"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/testfiles"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/controlplane"
)

func kubectl(t *testing.T, cluster *controlplane.ControlPlane, stdin string, args ...string) string {
	t.Helper()
	return run(t, stdin, "kubectl", append([]string{"--kubeconfig", cluster.Kubeconfig, "--cache-dir", t.TempDir()}, args...)...)
}

// asExporter returns the client of an exporter on the node "own". A token that is bound to a pod names the pod's node.
func asExporter(t *testing.T, cluster *controlplane.ControlPlane) *controlplane.Client {
	t.Helper()
	_, err := cluster.Pods("default").Create(t.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "exporter"},
		Spec:       corev1.PodSpec{NodeName: "own", ServiceAccountName: "exporter", Containers: []corev1.Container{{Name: "app", Image: "app"}}},
	}, metav1.CreateOptions{})
	testfiles.Must(t, err)
	identity := rest.AnonymousClientConfig(cluster.Config)
	identity.BearerToken = strings.TrimSpace(kubectl(t, cluster, "", "create", "token", "exporter", "--bound-object-kind=Pod", "--bound-object-name=exporter"))
	client, err := controlplane.NewClient(identity)
	testfiles.Must(t, err)
	return client
}

func TestAnExportersObjectCannotHarmTheScheduler(t *testing.T) {
	const otherZone, finalizer = "only the zones node-0 to node-63", "may not add a finalizer"
	ctx := t.Context()
	cluster := startCluster(t)
	kubectl(t, cluster, template(t, "--include-crds"), "apply", "-f", "-")
	exporter := asExporter(t, cluster)
	objects := exporter.Topologies()
	object := func(finalizers []string, zones ...string) *v1alpha2.NodeResourceTopology {
		o := &v1alpha2.NodeResourceTopology{ObjectMeta: metav1.ObjectMeta{Name: "own", Finalizers: finalizers}, Zones: v1alpha2.ZoneList{}}
		for _, name := range zones {
			o.Zones = append(o.Zones, v1alpha2.Zone{Name: name, Type: "Node"})
		}
		return o
	}
	create := func(o *v1alpha2.NodeResourceTopology) error {
		_, err := objects.Create(ctx, o, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err
	}
	expect := func(what string, err error, refusal string) {
		t.Helper()
		if refusal == "" && err != nil || refusal != "" && (!apierrors.IsForbidden(err) || !strings.Contains(err.Error(), refusal)) {
			t.Errorf("%s: got %v, want the refusal %q", what, err, refusal)
		}
	}
	awaitAnswer(t, otherZone, func() string { return fmt.Sprint(create(object(nil, "node-64"))) })

	var all []string
	for id := range 64 {
		all = append(all, fmt.Sprint("node-", id))
	}
	expect("every zone", create(object(nil, all...)), "")
	expect("65 zones", create(object(nil, append(all, "node-0")...)), otherZone)
	for _, name := range []string{"node-064", "node-100", "node--1", "node-+64", "node-", "node-1\n", "socket-0"} {
		expect(name, create(object(nil, "node-0", name)), otherZone)
	}
	// A client would hang on this amount too, so the object is sent as text.
	huge := `{"apiVersion": "topology.node.k8s.io/v1alpha2", "kind": "NodeResourceTopology", "metadata": {"name": "own"}, "zones": [
		{"name": "node-0", "type": "Node", "resources": [{"name": "cpu", "capacity": 1, "allocatable": "1", "available": "1e-999999999"}]}]}`
	post := exporter.Core().Post().AbsPath("/apis/topology.node.k8s.io/v1alpha2/noderesourcetopologies").Param("dryRun", metav1.DryRunAll)
	expect("a huge exponent", post.SetHeader("Content-Type", "application/json").Body([]byte(huge)).Do(ctx).Error(), "exponent")
	expect("a finalizer", create(object([]string{"example.com/a"})), finalizer)

	stored, err := cluster.Topologies().Create(ctx, object([]string{"example.com/admin"}), metav1.CreateOptions{})
	testfiles.Must(t, err)
	update := func(o *v1alpha2.NodeResourceTopology) error {
		o.ResourceVersion = stored.ResourceVersion
		_, err := objects.Update(ctx, o, metav1.UpdateOptions{DryRun: []string{metav1.DryRunAll}})
		return err
	}
	expect("another's finalizer kept", update(object(stored.Finalizers, "node-0")), "")
	expect("a second finalizer", update(object(append(stored.Finalizers, "example.com/a"))), finalizer)
	expect("an update to node-64", update(object(stored.Finalizers, "node-64")), otherZone)
}
