package ledger

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// forgetPluginAfter is how long the kubelet itself remembers a device plugin that is gone.
const forgetPluginAfter = 5 * time.Minute

// deviceNames remembers which zones list each device name.
//
// A name stays, at zero, while its plugin fails, since the scheduler does not check a request for a name that no zone
// lists. But a name at zero refuses every pod that asks for it, so it must leave once the devices have left the zones.
type deviceNames map[corev1.ResourceName]*deviceName

type deviceName struct {
	zones map[int]bool
	// missingSince is zero while some zone has a healthy device of this name.
	missingSince time.Time
}

// RecallDeviceNames takes the names from the object that an earlier run published.
func (l *Ledger) RecallDeviceNames(published []node.ZoneDevice) {
	for _, device := range published {
		l.names.add(device)
	}
}

func (n deviceNames) add(device node.ZoneDevice) {
	if n[device.Resource] == nil {
		n[device.Resource] = &deviceName{zones: map[int]bool{}}
	}
	n[device.Resource].zones[device.Zone] = true
}

func (n deviceNames) report(s *Statement, healthy node.Devices) {
	now := s.Reading.At
	hasZone := map[corev1.ResourceName]bool{}
	for _, pool := range healthy {
		zones := slices.DeleteFunc(slices.Clone(pool.Zones), func(id int) bool {
			return !slices.ContainsFunc(s.Reading.Machine.Zones, func(zone node.Zone) bool { return zone.ID == id })
		})
		hasZone[pool.Resource] = hasZone[pool.Resource] || len(zones) > 0
		for _, zone := range zones {
			n.add(node.ZoneDevice{Zone: zone, Resource: pool.Resource})
			n[pool.Resource].missingSince = time.Time{}
		}
	}
	for resource, isOnZone := range hasZone {
		if !isOnZone {
			// The name is remembered on no zone. After a restart it would otherwise pass for one that needs no plugin.
			n[resource] = &deviceName{zones: map[int]bool{node.NoZone: true}}
			s.Zoneless = append(s.Zoneless, resource)
		}
	}
	for resource, name := range n {
		if _, isHealthy := hasZone[resource]; !isHealthy {
			if name.missingSince.IsZero() {
				name.missingSince = now
			}
			expiry := name.missingSince.Add(forgetPluginAfter)
			if !now.Before(expiry) {
				delete(n, resource)
				continue
			}
			s.FollowUp.changesAt(expiry)
		}
		for zone := range name.zones {
			s.DeviceNames = append(s.DeviceNames, node.ZoneDevice{Zone: zone, Resource: resource})
		}
	}
}
