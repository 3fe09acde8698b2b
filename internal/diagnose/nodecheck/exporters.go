package nodecheck

import (
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/source/kube"
	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/nrtupdater"
)

const (
	otherExportersCheck Check = "other exporters"
	// watchLength is how long the object is watched. A single read would miss another exporter's write, because the daemon
	// undoes it at once.
	watchLength = time.Second
)

func (e *examination) checkOtherExporters(ctx context.Context, api *kube.Client) Result {
	const remedy = "Keep one exporter on this node: remove the other DaemonSet, or give it a nodeSelector."
	pods, podsErr := e.exporterPods(ctx, api)
	if len(pods) > 1 {
		return otherExportersCheck.fail("more than one exporter runs here: "+strings.Join(pods, ", "), remedy)
	}
	switch foreign, err := e.seesForeignWrite(ctx, api); {
	case foreign:
		return otherExportersCheck.fail("another exporter, or a person, wrote the object", remedy)
	case err != nil && podsErr != nil:
		return otherExportersCheck.skip(err.Error())
	}
	return otherExportersCheck.ok("none seen")
}

func (e *examination) exporterPods(ctx context.Context, api *kube.Client) ([]string, error) {
	var names []string
	options := metav1.ListOptions{FieldSelector: "status.phase=Running,spec.nodeName=" + e.NodeName, ResourceVersion: "0"}
	_, err := kube.List(ctx, api, kube.Pods, options, func(pod *corev1.Pod) {
		if pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Spec.Containers, runsExporter) {
			names = append(names, pod.Namespace+"/"+pod.Name)
		}
	})
	return names, err
}

func runsExporter(container corev1.Container) bool {
	program := cluster.ProgramOf(container)
	return program == cluster.Exporter || program == cluster.OtherExporter
}

// seesForeignWrite tells whether someone else writes the object. Each write of this exporter sets a new time of reading in
// an annotation, so a write that lacks it, or leaves it as it was, is another's.
func (e *examination) seesForeignWrite(ctx context.Context, api *kube.Client) (bool, error) {
	stored, err := nrtupdater.New(api, e.NodeName).Stored(ctx)
	if err != nil {
		return false, err
	}
	var last metav1.ObjectMeta
	if stored != nil {
		last = stored.ObjectMeta
		if last.Annotations[nrtupdater.AnnotationReadAt] == "" {
			return true, nil
		}
	}
	ctx, cancel := context.WithTimeout(ctx, watchLength)
	defer cancel()
	events, err := api.Watch(ctx, kube.Topologies, metav1.ListOptions{FieldSelector: "metadata.name=" + e.NodeName})
	if err != nil {
		// If the role does not allow a watch, the read above is all that can be done.
		return false, nil
	}
	defer events.Stop()
	for event := range events.ResultChan() {
		object, isObject := event.Object.(*metav1.PartialObjectMetadata)
		if !isObject {
			break
		}
		readAt := object.Annotations[nrtupdater.AnnotationReadAt]
		isRewritten := last.UID == object.UID && last.Generation != object.Generation
		if readAt == "" || isRewritten && readAt == last.Annotations[nrtupdater.AnnotationReadAt] {
			return true, nil
		}
		last = object.ObjectMeta
	}
	return false, nil
}
