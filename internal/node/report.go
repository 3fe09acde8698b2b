package node

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/cpulist"
)

// Report is the state of a node, as the exporter has worked it out from one reading. It is never modified.
type Report struct {
	Reading *Reading
	// Inventory is the node as its kubelet sees it, so the operator's exclusions do not apply. Its AssignedPods are in
	// the order of Pods.
	Inventory *Inventory
	// Zones has each zone's amounts after the exclusions, indexed by id.
	Zones []ZoneAmounts
	// Pods is in order of name.
	Pods []ReportedPod
	// CanMatch tells whether the published fingerprint may match the scheduler's. It is false while some pod may hold
	// more than it is charged for.
	CanMatch bool
	// KubeletIsRestarting tells that the kubelet is down or starting, so that the numbers are those of its previous run.
	KubeletIsRestarting bool
	LeakedCPUs          []int
	// Warnings are sorted, and each stays the same for as long as its cause lasts.
	Warnings []string
	// Free is what the pods that are not excluded leave of the inventory.
	Free *FreeResources
}

// ReportedPod is one of the pods in a Report.
type ReportedPod struct {
	*ChargedPod
	// Excluded tells that the operator's settings leave the pod out, so that what it holds is published as free.
	Excluded bool
	// Index is its position in Report.Pods, and in the inventory's pods.
	Index int
}

// ZoneAmounts is one NUMA zone. One that only fills a gap in the ids has no resources.
type ZoneAmounts struct {
	Resources []Amounts
	// MemoryGroup lists the zones that a memory block spans with this one. They refuse single-zone memory.
	MemoryGroup []int
	// UnusableCPUs counts the allocatable CPUs that the kubelet will never hand out.
	UnusableCPUs int64
}

// Amounts is counted in CPUs, bytes or devices. 0 ≤ Available ≤ Allocatable ≤ Capacity.
type Amounts struct {
	Name        corev1.ResourceName `json:"name"`
	Capacity    int64               `json:"capacity"`
	Allocatable int64               `json:"allocatable"`
	Available   int64               `json:"available"`
}

// Lists tells whether the zone has an entry for a resource.
func (z ZoneAmounts) Lists(name corev1.ResourceName) bool {
	return slices.ContainsFunc(z.Resources, func(r Amounts) bool { return r.Name == name })
}

// Offers tells whether some zone lists a resource.
func (r *Report) Offers(name corev1.ResourceName) bool {
	return slices.ContainsFunc(r.Zones, func(zone ZoneAmounts) bool { return zone.Lists(name) })
}

// Share returns what one of the report's pods holds of the inventory.
func (r *Report) Share(pod ReportedPod) Share {
	return r.Inventory.AssignedPods[pod.Index].Share
}

// Charges returns what one of the report's pods takes of the resources that the zones list, in order of zone.
func (r *Report) Charges(pod ReportedPod) []Charge {
	if pod.Excluded {
		return nil
	}
	return slices.DeleteFunc(r.Free.Charges(pod.Index), func(c Charge) bool { return !r.Zones[c.Zone].Lists(c.Resource) })
}

// NamesOf adds the names of a zone's resources to those of other zones.
func NamesOf(names []corev1.ResourceName, resources []Amounts) []corev1.ResourceName {
	for _, r := range resources {
		if !slices.Contains(names, r.Name) {
			names = append(names, r.Name)
		}
	}
	return names
}

// Listed returns the resources that some zone lists.
func (r *Report) Listed() (names []corev1.ResourceName) {
	for _, zone := range r.Zones {
		names = NamesOf(names, zone.Resources)
	}
	return names
}

// LeakRemedy is the only way to give the CPU manager its leaked CPUs back.
const LeakRemedy = "Drain the node, stop the kubelet, remove its file " + string(CPUFile) + " and start it again."

// LeakWarning describes CPUs that have leaked.
func LeakWarning(cpus []int) string {
	return fmt.Sprintf("CPUs %s have leaked and are not offered: the CPU manager has them neither in its shared pool nor assigned",
		cpulist.Format(cpus))
}
