package gather

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	apiversion "k8s.io/apimachinery/pkg/version"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/escape"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/version"
)

func (g gathering) versions(ctx context.Context, pods []*corev1.Pod) ([]byte, error) {
	server, err := cluster.Get[apiversion.Info](ctx, g.client, "/version", nil)
	if err != nil {
		return nil, err
	}
	kubelets := map[string]int{}
	for _, info := range g.source.NodeInfos() {
		if info.Node != nil {
			kubelets[info.Node.Status.NodeInfo.KubeletVersion]++
		}
	}
	images := sets.New[string]()
	for _, pod := range pods {
		for _, c := range pod.Spec.Containers {
			images.Insert(c.Image)
		}
	}
	return escape.JSON(struct {
		Plugin    string         `json:"plugin"`
		APIServer string         `json:"apiServer"`
		Kubelets  map[string]int `json:"nodesByKubelet"`
		Images    []string       `json:"images"`
	}{version.String(), server.GitVersion, kubelets, sets.List(images)}, "  ")
}

// events returns those of our pods and of the named nodes, and those of pods that were not placed or were rejected.
// Other events stay out, since a probe's output, for one, may hold anything.
func (g gathering) events(ctx context.Context, pods []*corev1.Pod) ([]byte, error) {
	isRelated := func(e corev1.Event) bool {
		about := e.InvolvedObject
		isOurPod := func(pod *corev1.Pod) bool { return pod.Namespace == about.Namespace && pod.Name == about.Name }
		return e.Source.Component == string(cluster.Gate) || e.Reason == "FailedCreate" && about.Kind == "DaemonSet" ||
			e.Reason == "FailedScheduling" || node.IsRejection(e.Reason) ||
			about.Kind == "Node" && slices.Contains(g.Nodes, about.Name) || about.Kind == "Pod" && slices.ContainsFunc(pods, isOurPod)
	}
	related := []corev1.Event{}
	err := g.client.EachEvent(ctx, corev1.NamespaceAll, "", func(event corev1.Event) {
		if isRelated(event) {
			event.ManagedFields = nil
			related = append(related, event)
		}
	})
	if err != nil {
		return nil, err
	}
	return escape.JSON(related, "  ")
}
