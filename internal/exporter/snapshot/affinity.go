package snapshot

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/source/kube"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// unmatchedPods returns the pods whose nodeSelector or required node affinity no longer matches their Node. Only the
// result goes into a snapshot, which so holds no labels.
func unmatchedPods(ctx context.Context, api *kube.Client, nodeName string) (unmatched []node.PodName, err error) {
	having := func(field string) metav1.ListOptions {
		return metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector(field, nodeName).String()}
	}
	var object *corev1.Node
	if _, err := kube.List(ctx, api, kube.Nodes, having("metadata.name"), func(n *corev1.Node) { object = n }); err != nil {
		return nil, err
	}
	if object == nil {
		return nil, errors.New("there is no such Node")
	}
	_, err = kube.List(ctx, api, kube.Pods, having("spec.nodeName"), func(pod *corev1.Pod) {
		if !matchesNode(&pod.Spec, object) {
			unmatched = append(unmatched, node.PodName{Namespace: pod.Namespace, Name: pod.Name})
		}
	})
	return unmatched, err
}

// matchesNode does not use k8s.io/component-helpers, because this code is in the daemon's binary.
func matchesNode(pod *corev1.PodSpec, object *corev1.Node) bool {
	if !labels.SelectorFromSet(pod.NodeSelector).Matches(labels.Set(object.Labels)) {
		return false
	}
	if pod.Affinity == nil || pod.Affinity.NodeAffinity == nil {
		return true
	}
	required := pod.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	return required == nil || slices.ContainsFunc(required.NodeSelectorTerms, func(term corev1.NodeSelectorTerm) bool {
		return len(term.MatchExpressions)+len(term.MatchFields) > 0 &&
			matchesLabels(term.MatchExpressions, object.Labels) && matchesName(term.MatchFields, object.Name)
	})
}

var operators = map[corev1.NodeSelectorOperator]selection.Operator{
	corev1.NodeSelectorOpIn:           selection.In,
	corev1.NodeSelectorOpNotIn:        selection.NotIn,
	corev1.NodeSelectorOpExists:       selection.Exists,
	corev1.NodeSelectorOpDoesNotExist: selection.DoesNotExist,
	corev1.NodeSelectorOpGt:           selection.GreaterThan,
	corev1.NodeSelectorOpLt:           selection.LessThan,
}

func matchesLabels(expressions []corev1.NodeSelectorRequirement, set labels.Set) bool {
	for _, expression := range expressions {
		requirement, err := labels.NewRequirement(expression.Key, operators[expression.Operator], expression.Values)
		if err != nil || !requirement.Matches(set) {
			return false
		}
	}
	return true
}

// matchesName takes the matchFields of a term, where the API allows only metadata.name, with In or NotIn.
func matchesName(expressions []corev1.NodeSelectorRequirement, name string) bool {
	for _, expression := range expressions {
		if slices.Contains(expression.Values, name) != (expression.Operator == corev1.NodeSelectorOpIn) {
			return false
		}
	}
	return true
}
