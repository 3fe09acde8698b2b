package consumer

import (
	"slices"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// NamesPods tells whether the object lists its pods and what each holds. Older and other exporters' objects do not.
func (s *Stored) NamesPods() bool { return s.namesPods }

// AccountsFor tells whether the numbers include all that a pod bound to the node gets there.
// An object that names no pods is taken to account for those that have started.
func (s *Stored) AccountsFor(pod *node.Pod) bool {
	if pod.Finished() || !s.stock.PinsAnything(pod) {
		return true
	}
	if !s.namesPods {
		return pod.HasStarted()
	}
	keys := keysOf(pod)
	return slices.ContainsFunc(s.holders, func(h holder) bool { return h.isAccounted && slices.Contains(keys[:], h.key) })
}

// Lists tells whether the object has a pod among its holders, by its Pod object.
func (s *Stored) Lists(pod *node.Pod) bool {
	key := keysOf(pod)[0]
	return slices.ContainsFunc(s.holders, func(h holder) bool { return h.key == key })
}

// Departed counts the pods that the object lists by their Pod object, and that have ended or gone since.
func (s *Stored) Departed(pods []*node.Pod) (count int) {
	live := byKey(pods)
	for _, h := range s.holders {
		if h.key.isOfUID && len(live[h.key]) == 0 {
			count++
		}
	}
	return count
}

func byKey(pods []*node.Pod) map[podKey][]*node.Pod {
	live := map[podKey][]*node.Pod{}
	for _, pod := range pods {
		if !pod.MayHold() {
			continue
		}
		for _, key := range keysOf(pod) {
			live[key] = append(live[key], pod)
		}
	}
	return live
}

// Inventory returns the node as far as the API shows it, given its Node's allocatable and the pods that are bound to it.
// What the object lists for none of these pods stays taken, by a tenant without a name.
// For a node without an object, call it on nil.
func (s *Stored) Inventory(allocatable []node.Request, pods []*node.Pod) *node.Inventory {
	if s == nil {
		s = &Stored{stock: &node.Inventory{Policy: node.Policy{Topology: node.TopologyNone, Scope: node.ContainerScope}}}
	}
	inventory := *s.stock
	inventory.Allocatable = allocatable
	inventory.Tenants = slices.Clone(inventory.Tenants)
	live := byKey(pods)
	isTenant := map[*node.Pod]bool{}
	for i, h := range s.holders {
		// Of two pods with one key, either could be the holder.
		if named := live[h.key]; len(named) == 1 && !isTenant[named[0]] {
			isTenant[named[0]] = true
			inventory.Tenants[i].Name = named[0].Name
			inventory.Tenants[i].Pod = named[0]
		}
	}
	inventory.Tenants = slices.Grow(inventory.Tenants, len(pods)-len(isTenant))
	for _, pod := range pods {
		if !pod.Finished() && !isTenant[pod] {
			inventory.Tenants = append(inventory.Tenants, node.Tenant{Name: pod.Name, Pod: pod})
		}
	}
	return &inventory
}
