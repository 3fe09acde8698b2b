package admission

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// mergeByListing lists every hint of every resource, and goes through every combination.
func mergeByListing(a *attempt, all []hints) (best affinity) {
	type listed struct {
		zones       node.ZoneSet
		isPreferred bool
	}
	merged, widestNeed := map[listed]bool{{a.zones, true}: true}, 0
	for i, h := range all {
		preferred, narrowest := node.MaxZones, node.MaxZones
		for zones := node.ZoneSet(1); zones <= h.zones; zones++ {
			if h.hadRoom(zones) {
				preferred = min(preferred, zones.Count())
			}
		}
		next := map[listed]bool{}
		for zones := node.ZoneSet(1); zones <= h.zones; zones++ {
			for before := range merged {
				if h.has(zones) {
					narrowest = min(narrowest, zones.Count())
					next[listed{before.zones & zones, before.isPreferred && zones.Count() == preferred && (i == 0 || zones == before.zones)}] = true
				}
			}
		}
		if len(next) == 0 {
			for before := range merged {
				next[listed{before.zones, false}] = true
			}
		} else {
			widestNeed = max(widestNeed, narrowest)
		}
		merged = next
	}
	rank := func(l listed) []int {
		switch count := l.zones.Count(); {
		case l.isPreferred:
			return []int{0, count, int(l.zones)}
		case count <= widestNeed:
			return []int{1, -count, int(l.zones)}
		default:
			return []int{2, count, int(l.zones)}
		}
	}
	for l := range merged {
		if l.zones != 0 && (best.zones == 0 || slices.Compare(rank(l), rank(listed(best))) < 0) {
			best = affinity(l)
		}
	}
	if best.zones == 0 {
		best.zones = a.zones
	}
	return best
}

func TestMergeEqualsListingEveryHint(t *testing.T) {
	random, unpreferred := rand.New(rand.NewPCG(1, 1)), 0
	for range 100 {
		n := machine(3+random.IntN(3), 4, node.BestEffort, node.ContainerScope)
		// The last zone has memory and devices, and no CPUs.
		n = n.edited(func(n *node.Inventory) { n.CPUs = n.CPUs[:len(n.CPUs)-4*random.IntN(2)] })
		for i := range 8 {
			pod := randomPod(random, 1+random.IntN(3))
			a := newSearch().begin(n, pod)
			a.choosePolicy()
			wanted := n.pinned(pod, pod.Containers[0])
			got, _ := a.align(wanted, nil)
			if want := mergeByListing(a, a.hintsFor(wanted)); got != want {
				t.Fatalf("%+v among %+v: got %+v, want %+v", pod, n.AssignedPods, got, want)
			}
			if !got.isPreferred {
				unpreferred++
			}
			n.settle(fmt.Sprint(i), pod)
		}
	}
	if unpreferred < 200 {
		t.Errorf("only %d merges had no preferred hint", unpreferred)
	}
}
