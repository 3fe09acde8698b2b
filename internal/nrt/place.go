package nrt

import (
	"slices"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/nrt/fingerprint"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/nrt/numaplacement"
)

// place encodes the zone of each exclusive container. It returns nil if the zone of some container is not known, since
// the scheduler discards the attributes unless they cover all.
func (p Profile) place(report *node.Report) *numaplacement.Attributes {
	if !p.Fingerprint || report.Reading.Policy.Topology != node.SingleNUMANode || len(report.Zones) == 0 {
		return nil
	}
	containers := make([]numaplacement.Container, 0, len(report.Pods))
	for _, pod := range report.Pods {
		if p.Omits(report, pod) != fingerprint.Hashed {
			continue
		}
		if pod.Object == nil {
			for _, held := range pod.Holdings {
				if held.Container != "" && !held.Hidden && held.Pinned() {
					containers = append(containers, numaplacement.Container{
						Pod: pod.Name, Name: held.Container, Zone: zoneOfContainer(report, pod, held.Container),
					})
				}
			}
			continue
		}
		for _, container := range pod.Object.Containers {
			// Only the master generation reads these attributes, whichever one the fingerprint is for.
			if !fingerprint.Master.IsExclusive(pod.Object, container, report.Offers) {
				continue
			}
			zone := zoneOfContainer(report, pod, container.Name)
			if zone == node.NoZone && !evictionCredits(report, pod.Object, container) {
				zone = numaplacement.Anywhere
			}
			containers = append(containers, numaplacement.Container{Pod: pod.Name, Name: container.Name, Zone: zone})
		}
	}
	if slices.ContainsFunc(containers, func(c numaplacement.Container) bool { return c.Zone == node.NoZone }) {
		return nil
	}
	return new(numaplacement.Encode(containers, len(report.Zones)))
}

// evictionCredits tells whether the scheduler would give a zone anything back for evicting the container.
func evictionCredits(report *node.Report, pod *node.Pod, container node.Container) bool {
	isOnZone := func(request node.Request) bool { return request.Count > 0 && report.Offers(request.Name) }
	return !pod.Finished() && (fingerprint.LooksPinned(pod, container) || slices.ContainsFunc(container.Extended, isOnZone))
}

// zoneOfContainer returns the zone of a container's first CPU, else of its first device with one, else of its memory.
func zoneOfContainer(report *node.Report, pod node.ReportedPod, container string) int {
	for _, held := range pod.Holdings {
		if held.Container != container {
			continue
		}
		if len(held.CPUs) > 0 {
			return report.Inventory.ZoneOfCPU(held.CPUs[0])
		}
		for _, device := range held.Devices.Entries() {
			if report.Inventory.IsZone(device.Zone) {
				return device.Zone
			}
		}
		for _, block := range held.Memory {
			if len(block.Zones) > 0 && report.Inventory.IsZone(block.Zones[0]) {
				return block.Zones[0]
			}
		}
	}
	return node.NoZone
}
