package bench

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/admission"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/nrt"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/simkubelet"
)

// BenchmarkVerdict times the bare verdict that the gate asks of each node, from the object of a real exporter.
func BenchmarkVerdict(b *testing.B) {
	r, results := newRig(b), new(figures)
	defer func() { results.table().print(b) }()
	limits := func(cpus string) simkubelet.Limits {
		return simkubelet.Limits{"cpu": cpus, "memory": "8Gi", nic: "1"}
	}
	pods := map[string]node.Pod{
		"a pod that fits one zone": node.TrimPod(simkubelet.NewPod("small", simkubelet.NewContainer("app", limits("8")))),
		"a pod that needs two":     node.TrimPod(simkubelet.NewPod("large", simkubelet.NewContainer("app", limits("100")))),
	}
	for _, machine := range []struct {
		size
		target float64
	}{{usual, 10}, {size{zones: 8, cpus: 512, devices: 128, pods: 200}, 1000}} {
		n := r.newNode(fmt.Sprint("zones-", machine.zones), machine.size)
		r.startExporter(n, r.identity, "--oneshot")
		object := n.awaitNumbers(0).NodeResourceTopology
		if machine.size == usual {
			results.add(measure{"What the inventory adds to the usual node's object", "%", 50}, "Ours", r.growthByInventory(object))
		}
		stored := nrt.Read(object)
		allocatable := []node.Request{{Name: "cpu", Count: 1 << 20}, {Name: "memory", Count: 1 << 40}, {Name: nic, Count: 128}, {Name: "pods", Count: 250}}
		for _, policy := range []node.TopologyPolicy{node.SingleNUMANode, node.Restricted, node.BestEffort} {
			inventory := stored.Inventory(allocatable, nil)
			inventory.Policy.Topology = policy
			inventory.Version = 34
			kubelet := admission.New(inventory)
			for name, pod := range pods {
				row := measure{fmt.Sprintf("A verdict on %d zones, %s, for %s", machine.zones, policy, name), " µs", machine.target}
				for range seeds(b) {
					results.add(row, "Ours", microsecondsToJudge(kubelet, &pod))
				}
			}
		}
	}
}

func microsecondsToJudge(kubelet *admission.Node, pod *node.Pod) float64 {
	const rounds = 5000
	began := time.Now()
	for range rounds {
		kubelet.Judge(pod)
	}
	return float64(time.Since(began).Microseconds()) / rounds
}

// growthByInventory returns a percentage of the object's JSON.
func (r *rig) growthByInventory(object *v1alpha2.NodeResourceTopology) float64 {
	bare := object.DeepCopy()
	bare.Attributes = slices.DeleteFunc(bare.Attributes, func(a v1alpha2.AttributeInfo) bool {
		return a.Name == nrt.InventoryAttribute || a.Name == nrt.VersionAttribute
	})
	with, err := json.Marshal(object)
	r.must(err)
	without, err := json.Marshal(bare)
	r.must(err)
	return 100 * float64(len(with)-len(without)) / float64(len(without))
}
