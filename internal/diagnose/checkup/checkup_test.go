package checkup

import (
	"cmp"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/diagnose/webhook"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/testfiles"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/simkubelet"
)

type fleet struct {
	*cluster.Source
	t *testing.T
}

// newFleet has three healthy nodes in one pool.
func newFleet(t *testing.T) fleet {
	f := fleet{&cluster.Source{Cluster: cluster.New()}, t}
	for _, name := range []string{"a", "b", "c"} {
		f.setNode(name, "gpu", "single-numa-node")
		f.run(name, "exporter-"+name, cluster.Exporter, corev1.ConditionTrue)
	}
	return f
}

func (f fleet) setNode(name, pool, policy string) {
	var object v1alpha2.NodeResourceTopology
	testfiles.Must(f.t, yaml.Unmarshal(fmt.Appendf(nil, `{metadata: {name: %s}, attributes: [{name: topologyManagerPolicy, value: %s}],
		zones: [{name: node-0, type: Node, resources: [{name: cpu, capacity: 4, allocatable: 4, available: 4}]}]}`, name, policy), &object))
	f.SetObject(&object)
	f.SetNode(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"pool": pool}}})
}

func (f fleet) run(nodeName, name string, program cluster.Program, isReady corev1.ConditionStatus) {
	pod := simkubelet.BurstablePod(name)
	pod.Spec.NodeName = nodeName
	pod.Spec.Containers[0].Command = []string{"/bin/" + string(program)}
	pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: isReady}}}
	f.SetPod(pod)
}

func (f fleet) pin(name, scheduler string) {
	pod := simkubelet.GuaranteedPod(name, "2", "1Gi")
	pod.Spec.NodeName, pod.Spec.SchedulerName = "a", scheduler
	f.SetPod(pod)
}

func gateValidFor(t *testing.T, left time.Duration) webhook.Status {
	public, private, err := ed25519.GenerateKey(nil)
	testfiles.Must(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(left)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	testfiles.Must(t, err)
	registration := webhook.Registration{Name: "gate", CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})}
	registration.Service.Namespace = "default"
	registration.Service.Name = "gate"
	return webhook.Status{State: webhook.Reached, Registrations: []webhook.Registration{registration}}
}

func TestEachFaultIsFoundWhereItIs(t *testing.T) {
	runGate := func(f fleet) { f.run("a", "gate", cluster.Gate, corev1.ConditionTrue) }
	for name, c := range map[string]struct {
		change func(fleet)
		gates  webhook.Status
		want   []string
	}{
		"all is well":              {change: func(fleet) {}},
		"an exporter is missing":   {change: func(f fleet) { f.setNode("d", "gpu", "single-numa-node") }, want: []string{"fail exporterIsMissing d"}},
		"an exporter is not ready": {change: func(f fleet) { f.run("b", "exporter-b", cluster.Exporter, corev1.ConditionFalse) }, want: []string{"fail exporterIsNotReady b"}},
		"an object is missing":     {change: func(f fleet) { f.DeleteObject("b") }, want: []string{"fail objectIsMissing b"}},
		"one node of a pool":       {change: func(f fleet) { f.setNode("a", "gpu", "restricted") }, want: []string{"warn policiesDiffer a"}},
		"another pool":             {change: func(f fleet) { f.setNode("a", "cpu", "restricted") }},
		"a blind scheduler": {change: func(f fleet) {
			f.pin("blind", "default-scheduler")
			f.pin("aware", "kai-scheduler")
		}, want: []string{"fail schedulerIgnoresZones default/Pod/blind"}},
		"a blind scheduler behind the gate": {change: func(f fleet) {
			f.pin("blind", "default-scheduler")
			runGate(f)
		}, gates: gateValidFor(t, 300*day)},
		"the gate is down":            {change: func(f fleet) { f.run("a", "gate", cluster.Gate, corev1.ConditionFalse) }, gates: gateValidFor(t, 300*day), want: []string{"fail gateIsDown gate"}},
		"its certificate ends soon":   {change: runGate, gates: gateValidFor(t, 20*day), want: []string{"warn gateCertificateExpires gate"}},
		"its certificate has expired": {change: runGate, gates: gateValidFor(t, -day), want: []string{"fail gateCertificateExpires gate"}},
	} {
		f := newFleet(t)
		c.change(f)
		c.gates.State = cmp.Or(c.gates.State, webhook.NotInstalled)
		result := check(f.Source, c.gates, Options{}, time.Now())
		var got []string
		for _, group := range result.Findings {
			for _, place := range slices.Concat(group.Nodes, group.Others) {
				got = append(got, fmt.Sprint(group.Status, " ", group.Check, " ", place.Name))
			}
		}
		if fails := len(c.want) > 0 && c.want[0][:4] == "fail"; !slices.Equal(got, c.want) || result.Healthy == fails {
			t.Errorf("%s: got %q, want %q; healthy is %t", name, got, c.want, result.Healthy)
		}
	}
}
