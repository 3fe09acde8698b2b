// Package manifest finds the pod templates in a file of Kubernetes objects, and completes them as the API server would.
//
// Start with Parse. search.go finds templates by their shape, and outside.go what a workload asks for beside them.
// defaults.go, limitrange.go and runtimeclass.go follow the API server's steps.
package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/yamlfile"
)

// MaxReplicas is the most pods that Kubernetes supports in one cluster.
const MaxReplicas = 150000

// Workload is a Pod, or an object with pod templates.
type Workload struct {
	// Name is as kubectl writes it, such as deployment/web.
	Name      string
	Templates []Template
	// Notes has sentences on what is left out. Doubts names what keeps any answer from being sure, after "it depends on".
	Notes, Doubts []string
}

// Template is one kind of pod of a workload.
type Template struct {
	Pod *corev1.Pod
	// Namespace is where the pods would be created. The Pod's own is empty unless the file names one.
	Namespace string
	// IsFromServer tells that the Pod has passed the API server, which has added all that it would.
	IsFromServer bool
	// Replicas is how many of them run at once. It is 0 where the workload gives no number.
	Replicas int
	// Rollout is set for a Deployment that replaces its pods gradually.
	Rollout *Rollout
	// Kind is the workload's, which decides how its pods are named.
	Kind string
	// Notes has sentences on what the Pod may lack.
	Notes []string

	doubts       []string
	runtimeClass *RuntimeClass
	// These tell that the file has the object that the pod names, so that the cluster may not have it yet.
	bringsServiceAccount, bringsPriorityClass bool
}

// AddDoubt records something that could make a new pod differ from Pod, in words that follow "it depends on".
func (t *Template) AddDoubt(doubt string) {
	if !slices.Contains(t.doubts, doubt) {
		t.doubts = append(slices.Clip(t.doubts), doubt)
	}
}

// Doubts returns all that could make a new pod differ from Pod.
func (t *Template) Doubts() []string {
	if !t.LacksRuntimeClass() {
		return t.doubts
	}
	const format = "the overhead of the RuntimeClass %.100s, which is not known: add that object to the file"
	return append(slices.Clip(t.doubts), fmt.Sprintf(format, *t.Pod.Spec.RuntimeClassName))
}

// Options say how to read a file.
type Options struct {
	// Workload picks one among several, as "web" or "job/web".
	Workload string
	// Namespace is that of the objects which name none. It is empty if it is not known.
	Namespace string
}

// Parse returns the one Pod or workload in YAML or JSON.
func Parse(content []byte, options Options) (Workload, error) {
	documents, err := yamlfile.ParseToJSON(content)
	if err != nil {
		return Workload{}, explainUnrendered(err, string(content))
	}
	var search search
	for _, document := range documents {
		if err := search.visit(nil, place{}, document, 0); err != nil {
			return Workload{}, err
		}
	}
	chosen, err := choose(search.workloads(), options.Workload)
	if err != nil {
		return Workload{}, err
	}
	workload, err := chosen.workload(companions{search.objects, options.Namespace})
	if err != nil {
		return Workload{}, explainUnrendered(fmt.Errorf("%.300s: %w", chosen, err), err.Error())
	}
	return workload, nil
}

// explainUnrendered adds the likely cause to an error about a text that has a template's actions in it.
func explainUnrendered(err error, text string) error {
	if !strings.Contains(text, "{{") {
		return err
	}
	return fmt.Errorf("it has {{ }}, as the template of a Helm chart does, so render it first with `helm template`: %w", err)
}

func choose(found []*object, name string) (*object, error) {
	const mostListed = 10
	var names []string
	for _, o := range found[:min(len(found), mostListed)] {
		names = append(names, fmt.Sprintf("%.300s", o))
	}
	matches := slices.DeleteFunc(found, func(o *object) bool {
		return name != "" && name != o.name && !strings.EqualFold(name, o.String())
	})
	switch {
	case len(names) == 0:
		return nil, errors.New("no Pod, and no workload with a pod template, is in it (expected a list named containers)")
	case len(matches) == 0:
		return nil, fmt.Errorf("no workload is named %s; it has %s", name, strings.Join(names, ", "))
	case len(matches) > 1:
		return nil, fmt.Errorf("it has %d workloads, so pick one with --workload: %s", len(matches), strings.Join(names, ", "))
	}
	return matches[0], nil
}

func (o *object) String() string { return strings.ToLower(cmp.Or(o.kind, "pod")) + "/" + o.name }
