package nrt

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"os"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/health"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/admission"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node/nodetest"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/testfiles"
)

// releasedObject was written by release 0.2. During an upgrade the gate and the plugin read such objects, so never regenerate it.
const releasedObject = "testdata/object-0.2.json"

func TestTheObjectOfTheLastReleaseOpensWhole(t *testing.T) {
	stored := Read(testfiles.ReadJSON[*v1alpha2.NodeResourceTopology](t, releasedObject))
	pods := []*node.Pod{
		{Name: nodetest.Named("narrow"), UID: "narrow", Phase: running, Guaranteed: true},
		{Name: nodetest.Named("wide"), UID: "wide", Phase: running, Guaranteed: true},
	}
	want := &node.Inventory{
		Policy: node.Policy{
			Topology: node.Restricted, Scope: node.PodScope, CPU: node.CPUStatic, Memory: node.MemoryStatic,
			CPUOptions: map[string]string{node.FullPCPUsOnlyOption: "true"},
		},
		Version:   34,
		Managers:  node.Managers{PinsCPUs: true, PinsMemory: true},
		Distances: []node.PerZone{{10, 21}, {21, 10}},
		Memory:    []node.MemoryKind{{Resource: "memory", Allocatable: node.PerZone{8 * nodetest.Gi, 8 * nodetest.Gi}}},
		Devices:   []node.DeviceKind{nodetest.DevicesOn(nodetest.NIC, 2, 0), nodetest.DevicesOn(nodetest.NIC, 1, 0, 1)},
		AssignedPods: []node.AssignedPod{
			{Name: pods[0].Name, Pod: pods[0], Share: node.Share{
				CPUs:    []int{2, 3},
				Memory:  []node.MemoryShare{{Zones: node.ZonesOf(0), Bytes: nodetest.Gi}},
				Devices: []node.DeviceShare{{Held: 1, Taken: 1}},
			}},
			{Name: pods[1].Name, Pod: pods[1], Share: node.Share{
				CPUs:   []int{4, 5},
				Memory: []node.MemoryShare{{Zones: node.ZonesOf(0, 1), Bytes: 9 * nodetest.Gi}},
			}},
		},
	}
	for id := range int32(8) {
		want.CPUs = append(want.CPUs, node.CPU{ID: id, Core: id / 2, Zone: id / 4, Reserved: id == 0, Unusable: id <= 1})
	}
	if diff := cmp.Diff(want, stored.Inventory(nil, pods), cmpopts.EquateEmpty()); diff != "" {
		t.Error(diff)
	}
	if !stored.NamesPods() || stored.Owner != "node-uid" || stored.ReadAt.IsZero() || stored.Fingerprint == "" {
		t.Errorf("%+v", stored)
	}
	findings := stored.Status.Findings
	if stored.Status.PodPrefix != "rte/exporter-" || len(findings) != 1 || findings[0].Fault != health.DeadDevicePlugin || !findings[0].IsFailure {
		t.Errorf("%+v", stored.Status)
	}
}

// FuzzRead covers the inventory attribute apart from the JSON around it, since base64 would hide its bytes from the fuzzer.
// Any node can write its own object, so none may crash the gate that reads them all.
func FuzzRead(f *testing.F) {
	content, err := os.ReadFile(releasedObject)
	testfiles.Must(f, err)
	packed := valueOf(testfiles.ReadJSON[v1alpha2.NodeResourceTopology](f, releasedObject).Attributes, InventoryAttribute)
	inventory, err := base64.RawStdEncoding.DecodeString(packed[len(inventoryFormat):])
	testfiles.Must(f, err)
	f.Add(content, inventory)
	f.Add(content, []byte{})
	f.Add([]byte(`{"zones":[{"name":"node-63","type":"Node","resources":[{"name":"cpu","capacity":"1E","available":"-1"}]}]}`), inventory)
	f.Add(bytes.Replace(content, []byte(`"6442450944"`), []byte(`"1E442450944"`), 1), inventory)
	f.Fuzz(func(t *testing.T, content, inventory []byte) {
		var object v1alpha2.NodeResourceTopology
		if json.Unmarshal(content, &object) != nil {
			return
		}
		value := inventoryFormat + base64.RawStdEncoding.EncodeToString(inventory)
		object.Attributes = slices.Insert(object.Attributes, 0, v1alpha2.AttributeInfo{Name: InventoryAttribute, Value: value})
		useAsTheGateDoes(t, Read(&object))
	})
}

func useAsTheGateDoes(t *testing.T, stored *Stored) {
	pod := nodetest.PodOf("init cpu=2 memory=1Gi; cpu=2 memory=1Gi nic=1")
	stored.AccountsFor(pod)
	kubelet := admission.New(stored.Inventory(nil, []*node.Pod{pod}))
	if judged, answer := kubelet.Judge(pod), kubelet.Admit(pod); judged.Verdict == admission.Admitted && answer.Verdict == admission.Rejected {
		t.Errorf("Judge says %+v, and Admit %+v", judged, answer)
	}
	after, _ := kubelet.With(pod)
	after.Without(func(node.AssignedPod) bool { return true }).Judge(pod)
}
