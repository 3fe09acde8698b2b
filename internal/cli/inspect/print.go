package inspect

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/screen"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/nrt"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/cpulist"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/units"
)

// Print shows the whole view.
func (v View) Print(out screen.Screen) {
	const unknown = "unknown"
	out.Line(screen.Bold, fmt.Sprintf("Node %s at %s", v.Node, v.ReadAt.Format(time.RFC3339)))
	out.Line(screen.Plain, fmt.Sprintf("Topology policy %s, scope %s; CPU manager %s; memory manager %s",
		cmp.Or(v.Policy.Topology, unknown), cmp.Or(v.Policy.Scope, unknown),
		cmp.Or(v.Policy.CPU, unknown), cmp.Or(v.Policy.Memory, unknown)))
	out.Line(screen.Plain, "")
	v.PrintZones(out)
	v.printHoldings(out)
	v.printAlignment(out)
	v.printDRADevices(out)
	v.printFingerprint(out)
	var doubts []string
	for _, pod := range v.Pods {
		if pod.Doubt != node.NoDoubt {
			doubts = append(doubts, pod.String()+": "+pod.Doubt.Explain())
		}
	}
	out.Notes("Pods in doubt", screen.Yellow, doubts)
	var absent []string
	for _, absence := range v.Absent {
		absent = append(absent, string(absence.Resource)+": "+absence.Why)
	}
	out.Notes("Not on offer in any zone", screen.Plain, absent)
	out.Notes("Missing from this view", screen.Yellow, v.Missing)
	out.Notes("Warnings", screen.Yellow, v.Warnings)
}

// PrintZones shows the usage bars and amounts alone.
func (v View) PrintZones(out screen.Screen) {
	var rows []screen.Row
	var empty []int
	for id, zone := range v.Zones {
		if !slices.ContainsFunc(zone.Resources, func(r node.Amounts) bool { return r.Capacity > 0 }) {
			empty = append(empty, id)
			continue
		}
		for _, r := range zone.Resources {
			row := append(screen.Cells(zone.Name, string(r.Name)), screen.Bar(r.Allocatable-r.Available, r.Allocatable))
			row = append(row, screen.Cells(screen.Amount(r.Name, r.Available), screen.Amount(r.Name, r.Allocatable),
				screen.Amount(r.Name, r.Capacity))...)
			if r.Name == "memory" && zone.MemoryGroup != "" {
				row = append(row, screen.Cell{Text: "only for pods that span zones " + zone.MemoryGroup, Style: screen.Yellow})
			}
			rows = append(rows, row)
		}
	}
	if len(empty) > 0 {
		rows = append(rows, screen.Row{{Text: screen.ZoneRange(empty)}, {Text: "(empty)", Style: screen.Dim}})
	}
	out.Table([]string{"ZONE", "RESOURCE", "USED", "AVAILABLE", "ALLOCATABLE", "CAPACITY"}, rows)
}

func (v View) printHoldings(out screen.Screen) {
	out.Section("Holdings")
	if len(v.Holdings) == 0 {
		out.Line(screen.Plain, "No container holds anything of its own.")
		return
	}
	var rows []screen.Row
	for _, held := range v.Holdings {
		var notes []string
		if held.Hidden {
			notes = append(notes, "hidden: only the state files show it")
		}
		if held.Lost {
			notes = append(notes, "lost by the kubelet")
		}
		if held.Excluded {
			notes = append(notes, "excluded: published as free")
		}
		row := screen.Cells(held.String(), cmp.Or(held.Container, "(pod)"),
			cmp.Or(cpulist.Format(held.CPUs), "-"), cmp.Or(spellMemory(held.Memory), "-"), cmp.Or(spellDevices(held.Devices), "-"))
		rows = append(rows, append(row, screen.Cell{Text: strings.Join(notes, "; "), Style: screen.Yellow}))
	}
	out.Table([]string{"POD", "CONTAINER", "CPUS", "MEMORY", "DEVICES"}, rows)
}

func spellMemory(blocks []node.MemoryBlock) string {
	var parts []string
	for _, block := range blocks {
		part := screen.Amount(block.Resource, block.Bytes)
		if block.Resource != "memory" {
			part += " " + string(block.Resource)
		}
		zones := make([]string, len(block.Zones))
		for i, id := range block.Zones {
			zones[i] = nrt.ZoneName(id)
		}
		parts = append(parts, part+" on "+cmp.Or(strings.Join(zones, "+"), "no zone"))
	}
	return strings.Join(parts, ", ")
}

// spellDevices names each resource once, and each device once, however many zones it is on.
func spellDevices(held node.Devices) string {
	devices := slices.CompactFunc(held.Entries(), func(a, b node.Device) bool { return a.Resource == b.Resource && a.ID == b.ID })
	var text strings.Builder
	for i, device := range devices {
		if i > 0 && device.Resource == devices[i-1].Resource {
			text.WriteString("," + device.ID)
		} else {
			text.WriteString(" " + string(device.Resource) + "=" + device.ID)
		}
	}
	return strings.TrimSpace(text.String())
}

func (v View) printFingerprint(out screen.Screen) {
	signed := v.Fingerprint
	if signed.Source == nrt.Off {
		out.Section("The fingerprint is switched off")
		return
	}
	source := "Pod objects"
	if signed.Source == nrt.FromKubelet {
		source = "the kubelet's list"
	}
	out.Section(fmt.Sprintf("Fingerprint %s: %s, method %s, from %s", signed.Value, units.Count(len(signed.Pods), "pod"),
		signed.Method, source))
	var rows []screen.Row
	for _, pod := range v.Pods {
		verdict := screen.Cell{Text: "yes", Style: screen.Green}
		if !pod.Hashed {
			verdict = screen.Cell{Text: "no: " + string(pod.WhyNot)}
		}
		rows = append(rows, append(screen.Cells(pod.String(), cmp.Or(string(pod.Phase), "-")), verdict))
	}
	if len(rows) > 0 {
		out.Table([]string{"POD", "PHASE", "HASHED"}, rows)
	}
}
