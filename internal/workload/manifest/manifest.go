// Package manifest finds the pod templates in a file of Kubernetes objects, and completes them as the API server would.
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
	// Notes names the parts that look like containers, and are in no template.
	Notes []string
}

// Template is one kind of pod of a workload.
type Template struct {
	Pod *corev1.Pod
	// Replicas is how many of them run at once. It is 0 where the workload gives no number.
	Replicas int
	// Rollout is set for a Deployment that replaces its pods gradually.
	Rollout *Rollout
	// Kind is the workload's, which decides how its pods are named.
	Kind string
}

// Parse returns the one Pod or workload in YAML or JSON. Among several, name picks one, as "web" or "job/web".
func Parse(content []byte, name string) (Workload, error) {
	documents, err := yamlfile.ParseToJSON(content)
	if err != nil {
		return Workload{}, err
	}
	var search search
	for _, document := range documents {
		if err := search.visit(nil, place{}, document, 0); err != nil {
			return Workload{}, err
		}
	}
	chosen, err := choose(search.workloads(), name)
	if err != nil {
		return Workload{}, err
	}
	workload, err := chosen.workload()
	if err != nil {
		return Workload{}, fmt.Errorf("%.300s: %w", chosen, err)
	}
	return workload, nil
}

func choose(found []*object, name string) (*object, error) {
	const mostListed = 10
	var names []string
	for _, o := range found[:min(len(found), mostListed)] {
		names = append(names, fmt.Sprintf("%.300s", o))
	}
	matches := slices.DeleteFunc(found, func(o *object) bool { return name != "" && name != o.name && !strings.EqualFold(name, o.String()) })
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
