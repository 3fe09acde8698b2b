// Package explain puts the answer of an admission into zone names, quantities and sentences, so that fit, why and the
// gate use the same words. It is pure. Start with Describe.
package explain

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/admission"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/advice"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/nrt"
)

// Outcome is an admission's answer, with names for zones and quantities for amounts.
type Outcome struct {
	Verdict admission.Verdict `json:"verdict"`
	// Zones is every zone that the pod could get something on.
	Zones []string `json:"zones,omitempty"`
	// Placements has one list of containers for each way of being admitted. Usually there is one way.
	Placements [][]Container `json:"placements,omitempty"`
	Rejections []Rejection   `json:"rejections,omitempty"`
	DependsOn  []string      `json:"dependsOn,omitempty"`
}

// Container is what one container gets for itself.
type Container struct {
	Name        string   `json:"name"`
	CPUs        []int    `json:"cpus,omitempty"`
	CPUZones    []string `json:"cpuZones,omitempty"`
	MemoryZones []string `json:"memoryZones,omitempty"`
	Devices     []Device `json:"devices,omitempty"`
}

// Device is a number of devices. With ByChance they are on some of Zones.
type Device struct {
	Resource corev1.ResourceName `json:"resource"`
	Count    int64               `json:"count"`
	Zones    []string            `json:"zones,omitempty"`
	ByChance bool                `json:"byChance,omitempty"`
}

// Rejection is the kubelet's reason, and the amounts behind it.
type Rejection struct {
	Reason    admission.Reason `json:"reason"`
	Container string           `json:"container,omitempty"`
	Detail    string           `json:"detail"`
	Rooms     []Room           `json:"rooms,omitempty"`
}

// Room is what one zone has, or the whole node if Zone is empty.
type Room struct {
	Zone      string   `json:"zone,omitempty"`
	Resources []Supply `json:"resources"`
	// MemoryGroup is set if the zone gives memory only together with others.
	MemoryGroup []string `json:"memoryGroup,omitempty"`
}

// Supply compares a request with what is free.
type Supply struct {
	Name   corev1.ResourceName `json:"name"`
	Wanted resource.Quantity   `json:"wanted"`
	Free   resource.Quantity   `json:"free"`
	Lacks  resource.Quantity   `json:"lacks"`
}

// Request is a proposed change to one request of one container.
type Request struct {
	Container string              `json:"container"`
	Resource  corev1.ResourceName `json:"resource"`
	From      resource.Quantity   `json:"from"`
	To        resource.Quantity   `json:"to"`
}

// LargestRequests returns the requests to lower, so that a rejected pod fits.
func LargestRequests(kubelet *admission.Node, pod *node.Pod) []Request {
	return RequestsOf(advice.Shrink(kubelet, pod))
}

// RequestsOf turns the amounts of some changes into quantities.
func RequestsOf(changes []advice.Change) (requests []Request) {
	for _, change := range changes {
		requests = append(requests, Request{
			change.Container, change.Resource, quantity(change.Resource, change.From), quantity(change.Resource, change.To),
		})
	}
	return requests
}

// Describe returns the outcome of an answer.
func Describe(answer admission.Answer) Outcome {
	outcome := Outcome{Verdict: answer.Verdict, DependsOn: answer.DependsOn}
	var used node.ZoneSet
	for _, placements := range answer.Placements {
		var containers []Container
		for _, p := range placements {
			c := Container{Name: p.Container, CPUs: p.CPUs, CPUZones: nrt.ZoneNames(p.CPUZones), MemoryZones: nrt.ZoneNames(p.MemoryZones)}
			for _, device := range p.Devices {
				c.Devices = append(c.Devices, Device{device.Resource, device.Count, nrt.ZoneNames(device.Zones), device.ByChance})
				used |= device.Zones
			}
			containers = append(containers, c)
			used |= p.CPUZones | p.MemoryZones
		}
		outcome.Placements = append(outcome.Placements, containers)
	}
	outcome.Zones = nrt.ZoneNames(used)
	for _, rejection := range answer.Rejections {
		outcome.Rejections = append(outcome.Rejections, describeRejection(rejection))
	}
	return outcome
}

func describeRejection(r admission.Rejection) Rejection {
	rejection := Rejection{Reason: r.Reason, Container: r.Container, Detail: r.Detail}
	for _, room := range r.Rooms {
		described := Room{MemoryGroup: nrt.ZoneNames(room.MemoryGroup)}
		if room.Zone != node.NoZone {
			described.Zone = nrt.ZoneName(room.Zone)
		}
		for _, free := range room.Free {
			name, wanted := free.Name, node.AmountOf(r.Wanted, free.Name)
			described.Resources = append(described.Resources, Supply{
				name, quantity(name, wanted), quantity(name, free.Count), quantity(name, max(0, wanted-free.Count)),
			})
		}
		rejection.Rooms = append(rejection.Rooms, described)
	}
	return rejection
}

func quantity(name corev1.ResourceName, count int64) resource.Quantity {
	return node.Request{Name: name, Count: count}.Quantity()
}
