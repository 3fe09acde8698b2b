package fit

import (
	"cmp"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/screen"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/admission"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/explain"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/cpulist"
)

// Print shows the verdict first, then the reasons and the remedy.
func (r Result) Print(out screen.Screen) {
	if r.decision.IsRunning {
		PrintRunning(out, r.Pod, r.decision)
		return
	}
	const unknown = "unknown"
	subject := strings.TrimSpace("Pod " + r.Pod)
	switch r.Verdict {
	case admission.Admitted:
		out.Line(screen.Green, fmt.Sprintf("%s fits on node %s, %s", subject, r.Node, r.Where()))
	case admission.Rejected:
		out.Line(screen.Red, fmt.Sprintf("%s does not fit on node %s: %s", subject, r.Node, r.Reasons()))
	case admission.Uncertain:
		out.Line(screen.Yellow, fmt.Sprintf("%s may or may not fit on node %s", subject, r.Node))
	}
	policy := fmt.Sprintf("Topology policy %s, scope %s.", cmp.Or(r.Policy.Topology, unknown), cmp.Or(r.Policy.Scope, unknown))
	out.Line(screen.Plain, fmt.Sprintf("It is %s. %s", r.QOSClass, policy))
	if r.QOSClass != corev1.PodQOSGuaranteed {
		out.Line(screen.Yellow, "Only a Guaranteed pod gets CPUs and memory of its own on a zone, and "+r.NotGuaranteedBecause+".")
	}
	out.Notes("The outcome depends on", screen.Yellow, r.DependsOn)
	r.printPlacements(out)
	for _, rejection := range r.Rejections {
		printRejection(out, rejection)
	}
	if r.Remedy != nil {
		out.Notes("What would make it fit", screen.Plain, r.Remedy.lines())
	}
	PrintReplicas(out, r.decision)
	out.Notes("What this answer cannot tell", screen.Yellow, r.Notes)
}

func (r Result) printPlacements(out screen.Screen) {
	if len(r.Placements) == 0 {
		return
	}
	if len(r.Placements) > 1 || len(r.Rejections) > 0 {
		out.Section("One way in which it can be admitted")
	} else {
		out.Line(screen.Plain, "")
	}
	on := func(zones []string) string { return strings.Join(zones, "+") }
	var rows []screen.Row
	for _, c := range r.Placements[0] {
		cpus := "shared"
		if len(c.CPUs) > 0 {
			cpus = cpulist.Format(c.CPUs) + " on " + on(c.CPUZones)
		}
		var devices []string
		for _, device := range c.Devices {
			zones := cmp.Or(on(device.Zones), "no zone")
			if device.ByChance {
				zones = "any of " + strings.Join(device.Zones, ", ")
			}
			devices = append(devices, fmt.Sprintf("%d %s on %s", device.Count, device.Resource, zones))
		}
		rows = append(rows, screen.Cells(c.Name, cpus, cmp.Or(on(c.MemoryZones), "any zone"), cmp.Or(strings.Join(devices, "; "), "-")))
	}
	out.Table([]string{"CONTAINER", "CPUS", "MEMORY", "DEVICES"}, rows)
}

func printRejection(out screen.Screen, r explain.Rejection) {
	out.Section(string(r.Reason) + ": " + r.Sentence())
	var rows []screen.Row
	for _, room := range r.Rooms {
		for _, supply := range room.Resources {
			lacks := screen.Cell{Text: "-"}
			if !supply.Lacks.IsZero() {
				lacks = screen.Cell{Text: explain.Quantity(supply.Name, supply.Lacks), Style: screen.Red}
			}
			wanted, free := explain.Quantity(supply.Name, supply.Wanted), explain.Quantity(supply.Name, supply.Free)
			row := append(screen.Cells(cmp.Or(room.Zone, "(whole node)"), string(supply.Name), wanted, free), lacks)
			if node.IsMemory(supply.Name) && room.MemoryGroup != nil {
				row = append(row, screen.Cell{Text: "only for pods that span " + strings.Join(room.MemoryGroup, "+"), Style: screen.Yellow})
			}
			rows = append(rows, row)
		}
	}
	if len(rows) > 0 {
		out.Table([]string{"ZONE", "RESOURCE", "WANTED", "FREE", "LACKS"}, rows)
	}
}
