// Package why asks of every node in a cluster whether a pod fits there, from the API's objects alone.
package why

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/consumer/fingerprint"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/source/kube"
)

// Explain returns the survey for a pod that is in the cluster.
func Explain(ctx context.Context, api *kube.Client, rule fingerprint.Rule, namespace, name string) (Survey, error) {
	pod, err := fetch(ctx, api, namespace, name)
	if err != nil {
		return Survey{}, err
	}
	state := stateOf(pod)
	if !state.needsNode {
		return Survey{Pod: namespace + "/" + name, QOSClass: node.QOSClass(pod), State: state.Text, Groups: []Group{}, Notes: []string{}}, nil
	}
	// The question is where the pod, or the one that replaces it, could go.
	boundTo := pod.Spec.NodeName
	pod.Spec.NodeName = ""
	survey, err := ask(ctx, api, question{pod: pod, rule: rule, boundTo: boundTo})
	survey.State, survey.Message = state.Text, state.Message
	if pod.Spec.SchedulerName == corev1.DefaultSchedulerName {
		survey.Notes = append(survey.Notes, "The pod's schedulerName is default-scheduler. Unless that has the topology plugin, it knows nothing of zones.")
	}
	return survey, err
}

// Ask returns the survey for a pod from a manifest.
func Ask(ctx context.Context, api *kube.Client, rule fingerprint.Rule, pod *corev1.Pod) (Survey, error) {
	return ask(ctx, api, question{pod: pod, rule: rule})
}

func ask(ctx context.Context, api *kube.Client, q question) (Survey, error) {
	copied, err := cluster.Load(ctx, api)
	if err != nil {
		return Survey{}, err
	}
	q.now = time.Now()
	survey := q.survey(copied.Members())
	for _, missing := range copied.Missing {
		survey.Notes = append(survey.Notes, "Missing: "+missing)
	}
	return survey, nil
}

func fetch(ctx context.Context, api *kube.Client, namespace, name string) (*corev1.Pod, error) {
	ctx, cancel := context.WithTimeout(ctx, kube.RequestTimeout)
	defer cancel()
	pod := new(corev1.Pod)
	if err := api.Get().AbsPath("/api/v1").Namespace(namespace).Resource("pods").Name(name).Do(ctx).Into(pod); err != nil {
		return nil, fmt.Errorf("namespace %s: %w", namespace, err)
	}
	return pod, nil
}
