package accounting

import (
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/consumer/fingerprint"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/consumer/placement"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// sign decides on each pod's place in the fingerprint, and hashes those that have one.
func (r *Report) sign(in Input) {
	if !in.Settings.Fingerprint {
		r.Fingerprint.Source = Off
		return
	}
	signed := Fingerprint{Source: FromKubelet, Method: in.Settings.Rule.Method}
	if in.Reading.HasObjects {
		signed.Source = FromAPI
	}
	for i := range r.Pods {
		pod := &r.Pods[i]
		switch {
		case pod.Object != nil:
			pod.Omission = in.Settings.Rule.Omits(pod.Object, r.Offers)
		case signed.Source == FromAPI:
			pod.Omission = fingerprint.NoObject
		case pod.Excluded:
			pod.Omission = fingerprint.Excluded
		case signed.Method == fingerprint.Exclusive && !pod.Listed.Pinned():
			pod.Omission = fingerprint.NothingHeld
		}
		if pod.Omission == fingerprint.Hashed {
			signed.Pods = append(signed.Pods, pod.Name)
		}
	}
	if len(in.Verdict.Lost) > 0 {
		signed.Value = fingerprint.Unmatchable(signed.Pods)
	} else {
		signed.Value = fingerprint.Sign(signed.Pods)
	}
	r.Fingerprint = signed
}

// place encodes the zone of each exclusive container, unless a live one has none.
func (r *Report) place(in Input, books *ledger) {
	if !in.Settings.Fingerprint || r.Policy.Topology != node.SingleNUMANode || len(r.Zones) == 0 {
		return
	}
	containers := make([]placement.Container, 0, len(r.Fingerprint.Pods))
	for _, pod := range r.Pods {
		if pod.Omission != fingerprint.Hashed {
			continue
		}
		for _, name := range r.exclusiveContainers(pod) {
			zone := placement.Anywhere
			if pod.Live() {
				if zone = books.zoneOf(pod, name); zone == node.NoZone {
					return
				}
			}
			containers = append(containers, placement.Container{Pod: pod.Name, Name: name, Zone: zone})
		}
	}
	r.Placement = new(placement.Encode(containers, len(r.Zones)))
}

func (r *Report) exclusiveContainers(pod Pod) []string {
	var names []string
	if pod.Object == nil {
		for _, container := range pod.Listed.Containers {
			if container.Pinned() {
				names = append(names, container.Name)
			}
		}
		return names
	}
	// Only the master generation reads these attributes, whichever one the fingerprint is for.
	for _, container := range pod.Object.Containers {
		if fingerprint.Master.IsExclusive(pod.Object, container, r.Offers) {
			names = append(names, container.Name)
		}
	}
	return names
}

// zoneOf returns the zone of a container's first CPU, else of its first device with one, else of its memory.
func (l *ledger) zoneOf(pod Pod, container string) int {
	for _, held := range pod.Holdings {
		if held.Container != container {
			continue
		}
		if len(held.CPUs) > 0 {
			return l.zoneOfCPU(held.CPUs[0])
		}
		for _, device := range held.Devices {
			if l.isZone(device.Zone) {
				return device.Zone
			}
		}
		for _, block := range held.Memory {
			if len(block.Zones) > 0 && l.isZone(block.Zones[0]) {
				return block.Zones[0]
			}
		}
	}
	return node.NoZone
}
