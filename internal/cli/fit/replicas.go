package fit

import (
	"fmt"
	"strings"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/screen"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/units"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/workload"
)

// PrintRunning shows the answer for a template whose replicas all run. What one more pod would meet matters only to a rollout.
func PrintRunning(out screen.Screen, pod string, d workload.Decision) {
	out.Line(screen.Green, fmt.Sprintf("Pod %s fits: all of its replicas are running", pod))
	PrintReplicas(out, d)
}

// PrintReplicas shows how many replicas fit. For a single replica the verdict has said that already, so it is shown only
// if something more lacks room.
func PrintReplicas(out screen.Screen, d workload.Decision) {
	r := d.Replicas
	if r == nil || r.Wanted == 1 && !d.LacksReplicas && (r.Surge == nil || r.Surge.Fit == r.Surge.Wanted) {
		return
	}
	count := fmt.Sprintf("Replicas: %d of %d fit", r.Fit, r.Wanted)
	if r.Running > 0 {
		count += fmt.Sprintf(", counting %d that are there already", r.Running)
	}
	var lines []string
	if s := r.Surge; s != nil && s.Fit < s.Wanted {
		lines = append(lines, describeSurge(s))
	}
	if r.Outdated > 0 {
		lines = append(lines, fmt.Sprintf("Of its running pods, %d ask for other resources. The count leaves them their room.", r.Outdated))
	}
	for _, shortage := range r.RunsOut {
		lines = append(lines, describeShortage(shortage))
	}
	out.Section(count)
	for _, line := range lines {
		out.Line(screen.Yellow, "- "+line)
	}
	if d.LacksReplicas {
		out.Line(screen.Red, "Not all replicas fit, as --all-replicas requires.")
	}
}

func describeSurge(s *workload.Surge) string {
	lack := fmt.Sprintf("A rollout has room for %d of its surge of %s", s.Fit, units.Count(s.Wanted, "pod"))
	switch {
	case s.Stalls:
		return lack + ", and may end none first, so it would never finish. Set maxSurge: 0 and maxUnavailable: 1."
	case s.Fit == 0:
		return lack + ". Set maxSurge: 0."
	}
	return fmt.Sprintf("%s. Set maxSurge: %d.", lack, s.Fit)
}

func describeShortage(s workload.Shortage) string {
	where := "On " + units.Count(s.Nodes, "node")
	var names []string
	for _, name := range s.Resources {
		names = append(names, string(name))
	}
	switch {
	case s.Reason == "":
		return where + ", one more may or may not fit."
	case names == nil:
		return fmt.Sprintf("%s, one more would get %s.", where, s.Reason)
	}
	return fmt.Sprintf("%s, what runs out first is %s: one more would get %s.", where, strings.Join(names, " and "), s.Reason)
}
