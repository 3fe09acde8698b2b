package fit

import (
	"fmt"
	"strings"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/command"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/screen"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/workload"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/workload/manifest"
)

// Answer is what one node, or the whole cluster, says of one template.
type Answer interface {
	command.Printer
	// IsSureToFit tells whether the template is known to fit.
	IsSureToFit() bool
}

// workloadResult is what fit shows for a workload with several templates.
type workloadResult struct {
	Workload string `json:"workload"`
	// Fits is true only if each template does.
	Fits      bool     `json:"fits"`
	Templates []Answer `json:"templates"`

	failing []string
	// areTogether tells that each template was counted beside the replicas of the earlier ones.
	areTogether bool
}

// Conclude prints the answer for each template. It returns command.ErrReported unless all are sure to fit.
func (c *Command) Conclude(p command.Process, w manifest.Workload, ask func(*workload.Question, manifest.Template) Answer) error {
	question := &workload.Question{Workload: w, NeedsAllReplicas: c.allReplicas}
	result := workloadResult{Workload: w.Name, areTogether: c.allReplicas}
	for _, template := range w.Templates {
		answer := ask(question, template)
		result.Templates = append(result.Templates, answer)
		if !answer.IsSureToFit() {
			result.failing = append(result.failing, template.Pod.Name)
		}
	}
	result.Fits = result.failing == nil
	if len(result.Templates) == 1 {
		return command.Conclude(p.Stdout, c.Output, result.Templates[0], result.Fits)
	}
	return command.Conclude(p.Stdout, c.Output, result, result.Fits)
}

// Print shows each template's answer, and then the sum.
func (w workloadResult) Print(out screen.Screen) {
	for _, answer := range w.Templates {
		answer.Print(out)
		out.Line(screen.Plain, "")
	}
	if w.Fits {
		out.Line(screen.Green, fmt.Sprintf("Each of the %d templates of %s fits.", len(w.Templates), w.Workload))
	} else {
		const format = "Of the %d templates of %s, these are not known to fit: %s."
		out.Line(screen.Red, fmt.Sprintf(format, len(w.Templates), w.Workload, strings.Join(w.failing, ", ")))
	}
	if w.areTogether {
		out.Line(screen.Dim, "The replicas of each are counted beside those of the templates before it.")
	} else {
		out.Line(screen.Dim, "Each is judged and counted as if the others were not there. --all-replicas counts them together.")
	}
}
