package survey

import (
	"fmt"
	"slices"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/admission"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// PodInTheWay is one of the fewest pods whose end would make room.
type PodInTheWay struct {
	node.PodName
	Priority      int32 `json:"priority"`
	IsTerminating bool  `json:"terminating,omitempty"`
}

func (p PodInTheWay) String() string {
	if p.IsTerminating {
		return fmt.Sprintf("%s (priority %d, terminating)", p.PodName, p.Priority)
	}
	return fmt.Sprintf("%s (priority %d)", p.PodName, p.Priority)
}

// podsInTheWay returns nothing if the pod would not fit even alone, or if the object does not say who holds what.
// It names pods that are ending anyway if their end is enough, or else pods of a lower priority if theirs is.
func (q question) podsInTheWay(m *cluster.Member) []PodInTheWay {
	if m.Object == nil || !m.Object.NamesPods() {
		return nil
	}
	pods := map[node.PodName]*cluster.Pod{}
	for _, pod := range m.Pods {
		pods[pod.Name] = pod
	}
	for _, mayEnd := range []func(*cluster.Pod) bool{
		func(pod *cluster.Pod) bool { return pod.IsTerminating },
		func(pod *cluster.Pod) bool { return pod.IsTerminating || pod.Priority < q.own.Priority },
		func(*cluster.Pod) bool { return true },
	} {
		// Only tenants that have a name can be chosen.
		inventory := *q.kubelet(m).Inventory
		inventory.Tenants = slices.Clone(inventory.Tenants)
		for i, tenant := range inventory.Tenants {
			if pod := pods[tenant.Name]; pod == nil || !mayEnd(pod) {
				inventory.Tenants[i].Name = node.PodName{}
			}
		}
		if clearance := admission.New(&inventory).MakeRoom(&q.trimmed); clearance != nil {
			var inTheWay []PodInTheWay
			for _, name := range clearance.Pods {
				inTheWay = append(inTheWay, PodInTheWay{name, pods[name].Priority, pods[name].IsTerminating})
			}
			return inTheWay
		}
	}
	return nil
}
