package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/units"
)

// Where says which zones an admitted pod gets.
func (o Outcome) Where() string {
	isCertain := len(o.Placements) == 1 && !slices.ContainsFunc(o.Placements[0], func(c Container) bool {
		return slices.ContainsFunc(c.Devices, func(d Device) bool { return d.ByChance })
	})
	switch {
	case len(o.Placements) == 0:
		return "in zones that cannot be told on so large a machine"
	case len(o.Zones) == 0:
		return "with nothing tied to a zone"
	case len(o.Zones) == 1:
		return "in zone " + o.Zones[0]
	case isCertain:
		return "in zones " + strings.Join(o.Zones, ", ")
	}
	return "in some of the zones " + strings.Join(o.Zones, ", ")
}

// Reasons names what the kubelet would put into the status of a rejected pod.
func (o Outcome) Reasons() string {
	var reasons []string
	for _, rejection := range o.Rejections {
		reasons = append(reasons, string(rejection.Reason))
	}
	return strings.Join(reasons, " or ")
}

// Sentence returns the cause of the rejection, after the name of the container that it concerns.
func (r Rejection) Sentence() string {
	if r.Container == "" {
		return r.Detail
	}
	return "container " + r.Container + ": " + r.Detail
}

// Lacks says in one line what each zone is short of. It is empty if none is short of anything.
func (r Rejection) Lacks() string {
	var parts []string
	for _, room := range r.Rooms {
		var lacks []string
		for _, supply := range room.Resources {
			if !supply.Lacks.IsZero() {
				lacks = append(lacks, Amount(supply.Name, supply.Lacks))
			}
		}
		if len(lacks) > 0 {
			parts = append(parts, cmp.Or(room.Zone, "the node")+" lacks "+strings.Join(lacks, " and "))
		} else if room.MemoryGroup != nil {
			parts = append(parts, room.Zone+" gives memory only as "+strings.Join(room.MemoryGroup, "+"))
		}
	}
	return strings.Join(parts, "; ")
}

// SpellRequests gives lowered requests as a manifest would have them.
func SpellRequests(requests []Request) string {
	var parts []string
	for _, r := range requests {
		parts = append(parts, fmt.Sprintf("%s %s instead of %s in container %s", r.Resource, &r.To, &r.From, r.Container))
	}
	return strings.Join(parts, ", and ")
}

// Amount spells a quantity with its resource, such as "2 CPUs" or "1Gi memory".
func Amount(name corev1.ResourceName, amount resource.Quantity) string {
	switch {
	case name != corev1.ResourceCPU:
		return Quantity(name, amount) + " " + string(name)
	case amount.MilliValue() <= node.MilliPerCPU:
		return amount.String() + " CPU"
	}
	return amount.String() + " CPUs"
}

// Quantity spells a quantity alone.
func Quantity(name corev1.ResourceName, amount resource.Quantity) string {
	if node.IsMemory(name) {
		return units.Bytes(amount.Value())
	}
	return amount.String()
}

// PodNotes returns sentences on the parts of a pod that the kubelet's model does not cover.
func PodNotes(pod *corev1.Pod) (notes []string) {
	if len(pod.Spec.ResourceClaims) > 0 {
		notes = append(notes, "The pod's ResourceClaims are not judged. "+
			"The scheduler allocates them, and the topology manager does not align them.")
	}
	if strings.HasPrefix(pod.Spec.PriorityClassName, "system-") {
		notes = append(notes, "The pod is critical, so the kubelet evicts others rather than reject it for the Node's allocatable. "+
			"It does not do so for a zone.")
	}
	return notes
}
