package consumer

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/accounting"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

func TestAttributesAndZoneOrder(t *testing.T) {
	report := &accounting.Report{
		Zones:     make([]accounting.Zone, 34),
		CoreKinds: []node.CoreKind{{Name: "cpu_atom", CPUs: []int{8, 9, 10}}},
		Policy: node.Policy{Topology: "restricted", Scope: "pod", CPU: "static", TopologyOptions: map[string]string{
			"prefer-closest-numa-nodes": "true", "max-allowable-numa-nodes": "34",
		}},
	}
	report.Zones[10] = accounting.Zone{MemoryGroup: []int{10, 11}, Resources: []accounting.Resource{{Name: "cpu"}, {Name: "example.com/gpu"}}}
	content := Content(report)
	if diff := cmp.Diff(v1alpha2.AttributeList{
		{Name: "topologyManagerPolicy", Value: "restricted"},
		{Name: "topologyManagerScope", Value: "pod"},
		{Name: "topologyManagerMaxNUMANodes", Value: "34"},
		{Name: "topologyManagerOptionMaxAllowableNumaNodes", Value: "34"},
		{Name: "topologyManagerOptionPreferClosestNumaNodes", Value: "true"},
		{Name: "cpuManagerPolicy", Value: "static"},
		{Name: "cpu_atom", Value: "8-10"},
	}, content.Attributes); diff != "" {
		t.Error(diff)
	}
	if zone := content.Zones[10]; zone.Name != "node-10" || zone.Type != "Node" || !slices.Equal(zone.Attributes, v1alpha2.AttributeList{{Name: "memoryGroup", Value: "10-11"}}) {
		t.Errorf("%+v", zone)
	}
	if got := Devices(content.Zones); !slices.Equal(got, []accounting.ZoneDevice{{Zone: 10, Resource: "example.com/gpu"}}) {
		t.Errorf("devices %v", got)
	}
}
