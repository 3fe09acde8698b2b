package inspect

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/screen"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/accounting"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/advice"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/nrt"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/units"
)

var alignmentStyles = map[advice.Alignment]screen.Style{advice.Aligned: screen.Green, advice.Misaligned: screen.Red}

func (v View) printAlignment(out screen.Screen) {
	if len(v.Alignment) == 0 {
		return
	}
	on := func(zones []string) string { return cmp.Or(strings.Join(zones, "+"), "-") }
	var rows []screen.Row
	for _, s := range v.Alignment {
		verdict := screen.Cell{Text: string(s.Verdict), Style: alignmentStyles[s.Verdict]}
		rows = append(rows, append(screen.Cells(s.String(), on(s.CPUZones), on(s.MemoryZones), on(s.DeviceZones)), verdict))
	}
	out.Section("Alignment")
	out.Table([]string{"POD", "CPUS", "MEMORY", "DEVICES", "VERDICT"}, rows)
}

func (v View) printDRADevices(out screen.Screen) {
	if len(v.DRADevices) == 0 {
		return
	}
	var counts, held []screen.Row
	for _, count := range accounting.CountDRADevices(v.DRADevices) {
		counts = append(counts,
			screen.Cells(nrt.ZoneName(count.Zone), count.Driver, strconv.FormatInt(count.Allocated, 10), strconv.FormatInt(count.Free, 10)))
	}
	zoneless := 0
	for _, device := range v.DRADevices {
		if len(device.Zones) == 0 {
			zoneless++
			continue
		}
		for _, holder := range device.Holders {
			held = append(held,
				screen.Cells(holder.Pod.String(), holder.Container, device.Driver+"/"+device.Name, nrt.ZoneName(device.Zones[0])))
		}
	}
	out.Section("DRA devices, which are not in the object")
	if len(counts) > 0 {
		out.Table([]string{"ZONE", "DRIVER", "ALLOCATED", "FREE"}, counts)
	}
	if zoneless > 0 {
		out.Line(screen.Dim, "The ResourceSlices name no NUMA node for "+units.Count(zoneless, "device")+".")
	}
	if len(held) > 0 {
		out.Line(screen.Plain, "")
		out.Table([]string{"POD", "CONTAINER", "DEVICE", "ZONE"}, held)
	}
}
