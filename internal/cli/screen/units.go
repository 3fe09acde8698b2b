package screen

import (
	"math"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/cpulist"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/units"
)

const barWidth = 20

// Amount spells a number of CPUs, bytes or devices.
func Amount(resource corev1.ResourceName, n int64) string {
	if node.IsMemory(resource) {
		return units.Bytes(n)
	}
	return strconv.FormatInt(n, 10)
}

// Bar draws how much of a total is used. It is empty or full only when the amount is.
func Bar(used, total int64) Cell {
	if total <= 0 {
		return Cell{strings.Repeat("·", barWidth), Dim}
	}
	if used >= total {
		return Cell{strings.Repeat("█", barWidth), Red}
	}
	filled := 0
	if used > 0 {
		filled = min(max(int(math.Round(float64(used)/float64(total)*barWidth)), 1), barWidth-1)
	}
	style := Green
	if filled >= barWidth*3/4 {
		style = Yellow
	}
	return Cell{strings.Repeat("█", filled) + strings.Repeat("░", barWidth-filled), style}
}

// ZoneRange names many zones at once, such as "node-2..7,9".
func ZoneRange(ids []int) string {
	return "node-" + strings.ReplaceAll(cpulist.Format(ids), "-", "..")
}
