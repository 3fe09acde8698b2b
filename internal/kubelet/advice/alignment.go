package advice

import "github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"

// Alignment tells how close together a pod's CPUs, memory and devices are.
type Alignment string

// The alignments.
const (
	// Aligned means that all of the pod's containers are on one zone.
	Aligned Alignment = "aligned"
	// AlignedByContainer means that each container is on one zone, but not all on the same.
	AlignedByContainer Alignment = "aligned by container"
	// Misaligned means that some container reaches across zones.
	Misaligned Alignment = "misaligned"
)

// Spread is where a running pod's resources are.
type Spread struct {
	Pod                   node.PodName
	Alignment             Alignment
	CPUs, Memory, Devices node.ZoneSet
}

// Spreads returns an entry for each live pod that has something on a zone. claimed adds the devices that come from DRA.
// Plain init containers do not count, since they run only at the start.
func Spreads(report *node.Report, claimed []node.DRADevice) (spreads []Spread) {
	type claim struct {
		container string
		zones     node.ZoneSet
	}
	claims := map[node.PodName][]claim{}
	for _, device := range claimed {
		for _, holder := range device.Holders {
			claims[holder.Pod] = append(claims[holder.Pod], claim{holder.Container, node.ZonesOf(device.Zones...)})
		}
	}
	for _, pod := range report.Pods {
		if !pod.Live() || pod.Name == (node.PodName{}) {
			continue
		}
		s := spreader{Spread: Spread{Pod: pod.Name}, homes: map[string]node.ZoneSet{}}
		for _, held := range pod.Holdings {
			if pod.Object == nil || !pod.Object.IsInit(held.Container) {
				s.addHolding(report, held.Container, held.Resources)
			}
		}
		for _, c := range claims[pod.Name] {
			s.addDevice(c.container, c.zones)
		}
		if len(s.homes) > 0 {
			spreads = append(spreads, s.result())
		}
	}
	return spreads
}

type spreader struct {
	Spread
	// homes has, for each container, the zones that are close to everything it holds. A misaligned container has none.
	homes map[string]node.ZoneSet
}

func (s *spreader) addHolding(report *node.Report, container string, held node.Resources) {
	for _, id := range held.CPUs {
		zone := node.ZonesOf(report.Inventory.ZoneOfCPU(id))
		s.CPUs |= zone
		s.narrow(container, zone)
	}
	for _, block := range held.Memory {
		for _, id := range block.Zones {
			s.Memory |= node.ZonesOf(id)
			s.narrow(container, node.ZonesOf(id))
		}
	}
	// A device on two zones is close to either.
	for _, pool := range held.Devices {
		s.addDevice(container, node.ZonesOf(pool.Zones...))
	}
}

func (s *spreader) addDevice(container string, zones node.ZoneSet) {
	s.Devices |= zones
	s.narrow(container, zones)
}

func (s *spreader) narrow(container string, zones node.ZoneSet) {
	if home, isKnown := s.homes[container]; zones != 0 && isKnown {
		s.homes[container] = home & zones
	} else if zones != 0 {
		s.homes[container] = zones
	}
}

func (s *spreader) result() Spread {
	s.Alignment = Aligned
	shared := ^node.ZoneSet(0)
	for _, home := range s.homes {
		shared &= home
		if home == 0 {
			s.Alignment = Misaligned
		} else if shared == 0 && s.Alignment == Aligned {
			s.Alignment = AlignedByContainer
		}
	}
	return s.Spread
}
