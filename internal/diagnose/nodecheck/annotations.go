package nodecheck

import (
	"context"
	"fmt"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/snapshot"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/nrt"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/units"
)

const annotationCheck Check = "pod annotations"

// checkAnnotations checks the pods' annotations for KAI. It gives no result if they are neither written nor needed.
func (e *examination) checkAnnotations(ctx context.Context) []Result {
	if !e.AnnotatePods && !e.Scheduler.NeedsAnnotations() {
		return nil
	}
	if e.report == nil || !e.report.Reading.HasPodObjects {
		return []Result{annotationCheck.skip("needs a reading with Pod objects")}
	}
	return []Result{e.compare(ctx, annotationCheck, e.judgeAnnotations)}
}

func (e *examination) judgeAnnotations(fresh *snapshot.Snapshot, _ *v1alpha2.NodeResourceTopology) Result {
	remedy := "Set --annotate-pods (the chart does with scheduler.name=kai), and turn off KAI's numaPlacementExporter."
	if e.AnnotatePods {
		remedy = "Read the daemon's log, and turn off KAI's numaPlacementExporter."
	}
	wrong, right := wronglyAnnotated(fresh.Report())
	switch {
	case len(wrong) > 0:
		return annotationCheck.fail(fmt.Sprintf("missing or wrong on %s, such as %s, so KAI may offer what is held",
			units.Count(len(wrong), "pod"), wrong[0]), remedy)
	case !e.AnnotatePods:
		return annotationCheck.warn("this exporter does not write them, and KAI counts a pod only by its annotation", remedy)
	}
	return annotationCheck.ok("right on " + units.Count(right, "pod"))
}

func wronglyAnnotated(report *node.Report) (wrong []node.PodName, right int) {
	for _, pod := range report.Pods {
		if pod.Object == nil || !pod.Live() {
			continue
		}
		switch wanted := nrt.Annotations(report, pod); {
		case wanted != pod.Object.Metadata.Annotations:
			wrong = append(wrong, pod.Name)
		case wanted != node.Annotations{}:
			right++
		}
	}
	return wrong, right
}
