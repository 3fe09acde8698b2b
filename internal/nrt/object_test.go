package nrt

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/accounting"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/ledger"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node/nodetest"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/nrt/fingerprint"
)

type held = node.Resources

const running = corev1.PodRunning

var plugins = Profile{
	Fingerprint: true,
	Rule:        fingerprint.Rule{Method: fingerprint.Exclusive, InformerMode: fingerprint.Dedicated, Generation: fingerprint.V035},
}

func reportOf(r *node.Reading) *node.Report {
	return accounting.Build(ledger.New().Update(r), accounting.Exclusions{})
}

func expectHashed(t *testing.T, object Object, names ...string) {
	t.Helper()
	var want []node.PodName
	for _, name := range names {
		want = append(want, nodetest.Named(name))
	}
	if got := object.Fingerprint; !slices.Equal(got.Pods, want) || got.Value != fingerprint.Sign(want) {
		t.Errorf("the fingerprint is %+v, want that of %v", got, want)
	}
}

func TestAttributesAndZoneOrder(t *testing.T) {
	r := nodetest.Idle(10, 11)
	r.Machine.CoreKinds, r.Allocatable.Devices = []node.CoreKind{{Name: "cpu_atom", CPUs: []int{8, 9, 10}}}, nodetest.NICs(10, "a")
	r.Policy = node.Policy{
		Topology: "restricted", Scope: "pod", CPU: "static", CPUOptions: map[string]string{"full-pcpus-only": "true"},
		TopologyOptions: map[string]string{"prefer-closest-numa-nodes": "true", "max-allowable-numa-nodes": "34"},
	}
	r.KubeletVersion = 33
	nodetest.AddPod(r, "wide", running, held{Memory: nodetest.Memory(nodetest.Gi, 10, 11)})
	content := Profile{}.Object(reportOf(r)).Content
	if diff := cmp.Diff(v1alpha2.AttributeList{
		{Name: "topologyManagerPolicy", Value: "restricted"},
		{Name: "topologyManagerScope", Value: "pod"},
		{Name: "topologyManagerMaxNUMANodes", Value: "34"},
		{Name: "topologyManagerOptionMaxAllowableNumaNodes", Value: "34"},
		{Name: "topologyManagerOptionPreferClosestNumaNodes", Value: "true"},
		{Name: "cpuManagerPolicy", Value: "static"},
		{Name: "cpuManagerOptionFullPcpusOnly", Value: "true"},
		{Name: "threadsPerCore", Value: "2"},
		{Name: "cpu_atom", Value: "8-10"},
		{Name: "kubeletVersion", Value: "1.33"},
		// A change here is a new format, which readers of the old one must be able to tell.
		{
			Name:  "nodeInventory",
			Value: "1:AQEAAgoAAAICAgABCwAAAgICBAUBAQAAAQZtZW1vcnmAGICAgIAggICAgCAAAQ9leGFtcGxlLmNvbS9uaWOACAEBAAEJAQEAAQCAGAMAASbOzwE",
		},
	}, content.Attributes); diff != "" {
		t.Error(diff)
	}
	if zone := content.Zones[10]; zone.Name != "node-10" || zone.Type != "Node" ||
		!slices.Equal(zone.Attributes, v1alpha2.AttributeList{{Name: "memoryGroup", Value: "10-11"}}) {
		t.Errorf("%+v", zone)
	}
	if got := Devices(content.Zones); !slices.Equal(got, []node.ZoneDevice{{Zone: 10, Resource: nodetest.NIC}}) {
		t.Errorf("devices %v", got)
	}
	if got, _ := Policy(&v1alpha2.NodeResourceTopology{Attributes: content.Attributes}); !cmp.Equal(got, r.Policy) {
		t.Errorf("the policy reads back as %+v", got)
	}
}

func TestPodInDoubtKeepsTheFingerprintFromMatching(t *testing.T) {
	r := nodetest.Idle(0)
	nodetest.AddPod(r, "bound", corev1.PodPending, held{})
	if got := plugins.Object(reportOf(r)).Fingerprint.Value; got == fingerprint.Sign(nil) ||
		got == fingerprint.Sign([]node.PodName{nodetest.Named("bound")}) {
		t.Errorf("a scheduler could match %s", got)
	}
}

func TestExclusionsApplyToTheFingerprintOnlyWithoutPodObjects(t *testing.T) {
	r, exclusions, profile := nodetest.Idle(0, 1), accounting.Exclusions{
		ExcludedPods: []accounting.PodPattern{{Namespace: "n*", Name: "agent-*"}},
	}, plugins
	object := func() Object { return profile.Object(accounting.Build(ledger.New().Update(r), exclusions)) }
	nodetest.AddPod(r, "agent-1", running, held{CPUs: []int{4}})
	nodetest.AddPod(r, "app", running, held{CPUs: []int{5}})
	nodetest.AddPod(r, "idle", running, held{})
	expectHashed(t, object(), "agent-1", "app", "idle")

	r.HasPodObjects, r.PodObjects = false, nil
	expectHashed(t, object(), "app")
	profile.Rule.Method = fingerprint.All
	expectHashed(t, object(), "app", "idle")
	exclusions.Namespace = "other"
	expectHashed(t, object())
}

func TestContainersThatWouldCreditNothingAreOnTheBusiestZone(t *testing.T) {
	r := nodetest.Idle(0, 1)
	r.Allocatable.Devices = nodetest.NICs(0, "a")
	nodetest.AddPod(r, "app", running, held{CPUs: []int{4}})
	nodetest.AddPod(r, "job", corev1.PodSucceeded, held{CPUs: []int{2}})
	zero, _ := nodetest.AddPod(r, "zero-nics", running, held{})
	zero.Guaranteed, zero.Containers[0].Extended = false, []node.Request{{Name: nodetest.NIC}}
	expectHashed(t, plugins.Object(reportOf(r)), "app", "job", "zero-nics")
	if got := plugins.place(reportOf(r)); got == nil || !strings.HasSuffix(got.Metadata, "cc=3::nn=2::bn=1") {
		t.Errorf("placement %+v", got)
	}
}

func TestPodThatHoldsNothingOnAZoneIsHashedAndHasNoPlacement(t *testing.T) {
	r := nodetest.Idle(0, 1)
	device, _ := nodetest.AddPod(r, "device", running, held{Devices: nodetest.NICs(node.NoZone, "x")})
	device.Guaranteed, device.Containers[0].Extended = false, []node.Request{{Name: nodetest.NIC, Count: 1}}
	fraction, _ := nodetest.AddPod(r, "fraction", running, held{})
	fraction.Containers[0].MilliCPU = 500
	report := reportOf(r)
	expectHashed(t, plugins.Object(report), "device", "fraction")
	if report.Offers(nodetest.NIC) || plugins.place(report) != nil {
		t.Errorf("zones %v, placement %v", report.Zones, plugins.place(report))
	}
}

func TestPlacementPrefersCPUsThenDevicesThenMemory(t *testing.T) {
	r := nodetest.Idle(0, 1, 2, 3)
	nodetest.AddPod(r, "app", running,
		held{CPUs: []int{4}, Devices: nodetest.NICs(0, "a"), Memory: nodetest.Memory(nodetest.Gi, 0)},
		held{Devices: nodetest.NICs(node.NoZone, "b").Union(nodetest.NICs(2, "c")), Memory: nodetest.Memory(nodetest.Gi, 0)},
		held{Memory: nodetest.Memory(nodetest.Gi, 3)})
	got := plugins.place(reportOf(r))
	if !strings.HasSuffix(got.Metadata, "cc=3::nn=4::bn=1") || got.Vectors[0] != "" || len(got.Vectors[2]) != 1 || len(got.Vectors[3]) != 1 {
		t.Errorf("%+v", got)
	}
	r.Policy.Topology = "restricted"
	if got := plugins.place(reportOf(r)); got != nil {
		t.Errorf("under another policy: %+v", got)
	}
}
