// Package manifest finds the pod in a file of Kubernetes objects, and completes it as the API server would.
package manifest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/yamlfile"
)

// maxDepth reaches the pod of a CronJob in a List.
const maxDepth = 8

// object has the places where Kubernetes' kinds, and custom ones like them, keep a pod.
type object struct {
	Kind     string
	Metadata struct{ Name, Namespace string }

	Spec, Template, JobTemplate, Containers json.RawMessage
	Items                                   []json.RawMessage
}

// workload is a pod's spec, and the object that it stands in.
type workload struct {
	kind, namespace, name string
	spec                  json.RawMessage
}

func (w workload) String() string { return strings.ToLower(cmp.Or(w.kind, "pod")) + "/" + w.name }

// Parse returns the pod of the one Pod or workload in YAML or JSON. Among several, name picks one, as "web" or "job/web".
func Parse(content []byte, name string) (*corev1.Pod, error) {
	documents, err := yamlfile.ParseToJSON(content)
	if err != nil {
		return nil, err
	}
	var found []workload
	for _, document := range documents {
		found = find(found, document, workload{}, maxDepth)
	}
	chosen, err := choose(found, name)
	if err != nil {
		return nil, err
	}
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: chosen.namespace, Name: chosen.name}}
	// Strictly, as kubectl does: a misspelled or misplaced "limits" would make it a pod that fits anywhere.
	if err := yaml.UnmarshalStrict(chosen.spec, &pod.Spec); err != nil {
		return nil, fmt.Errorf("%.300s: %w", chosen, rootCause(err))
	}
	if err := complete(pod); err != nil {
		return nil, fmt.Errorf("%.300s: %w", chosen, err)
	}
	return pod, nil
}

// find appends the pods within an object.
func find(found []workload, text json.RawMessage, owner workload, depth int) []workload {
	if len(text) == 0 || depth == 0 {
		return found
	}
	var o object
	// Objects of other kinds use these names for other things. What does not decode is left empty.
	_ = json.Unmarshal(text, &o)
	if o.Kind != "" || owner.name == "" {
		owner = workload{kind: cmp.Or(o.Kind, owner.kind), namespace: o.Metadata.Namespace, name: o.Metadata.Name}
	}
	if o.Containers != nil {
		owner.spec = text
		return append(found, owner)
	}
	for _, inner := range append(o.Items, o.Spec, o.Template, o.JobTemplate) {
		found = find(found, inner, owner, depth-1)
	}
	return found
}

func choose(found []workload, name string) (workload, error) {
	const mostListed = 10
	var names []string
	for _, w := range found[:min(len(found), mostListed)] {
		names = append(names, fmt.Sprintf("%.300s", w))
	}
	matches := slices.DeleteFunc(found, func(w workload) bool { return name != "" && name != w.name && !strings.EqualFold(name, w.String()) })
	switch {
	case len(names) == 0:
		return workload{}, errors.New("no Pod, and no workload with a pod template, is in it (expected spec.containers or spec.template.spec.containers)")
	case len(matches) == 0:
		return workload{}, fmt.Errorf("no workload is named %s; it has %s", name, strings.Join(names, ", "))
	case len(matches) > 1:
		return workload{}, fmt.Errorf("it has %d workloads, so pick one with --workload: %s", len(matches), strings.Join(names, ", "))
	}
	return matches[0], nil
}

// rootCause drops the library's account of its own steps.
func rootCause(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return errors.New(strings.NewReplacer("while decoding JSON: ", "", "json: ", "").Replace(err.Error()))
}
