package doctor

import (
	"context"
	"fmt"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/screen"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/consumer"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/accounting"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/snapshot"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

const annotationCheck Check = "pod annotations"

// checkAnnotations says nothing for a scheduler that reads none.
func (e *examination) checkAnnotations(ctx context.Context) []Finding {
	if !e.AnnotatePods && !e.Scheduler.NeedsAnnotations() {
		return nil
	}
	if e.report == nil || !e.report.Reading.HasPodObjects {
		return []Finding{annotationCheck.skip("needs a reading with Pod objects")}
	}
	return []Finding{e.compare(ctx, annotationCheck, e.judgeAnnotations)}
}

func (e *examination) judgeAnnotations(fresh *snapshot.Snapshot, _ *v1alpha2.NodeResourceTopology) Finding {
	remedy := "Set --annotate-pods (the chart does with scheduler.name=kai), and turn off KAI's numaPlacementExporter."
	if e.AnnotatePods {
		remedy = "Read the daemon's log, and turn off KAI's numaPlacementExporter."
	}
	wrong, right := wronglyAnnotated(fresh.Report())
	switch {
	case len(wrong) > 0:
		return annotationCheck.fail(fmt.Sprintf("missing or wrong on %s, such as %s, so KAI may offer what is held", screen.Count(len(wrong), "pod"), wrong[0]), remedy)
	case !e.AnnotatePods:
		return annotationCheck.warn("this exporter does not write them, and KAI counts a pod only by its annotation", remedy)
	}
	return annotationCheck.ok("right on " + screen.Count(right, "pod"))
}

func wronglyAnnotated(report *accounting.Report) (wrong []node.PodName, right int) {
	for _, pod := range report.Pods {
		if pod.Object == nil || !pod.Live() {
			continue
		}
		switch wanted := consumer.Annotations(report, pod); {
		case wanted != pod.Object.Metadata.Annotations:
			wrong = append(wrong, pod.Name)
		case wanted != node.Annotations{}:
			right++
		}
	}
	return wrong, right
}
