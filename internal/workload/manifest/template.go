package manifest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

// maxTemplates is far above any real workload.
const maxTemplates = 100

func (o *object) workload() (Workload, error) {
	switch {
	case len(o.specs) == 0:
		return Workload{}, o.lackOfTemplate()
	case len(o.specs) > maxTemplates:
		return Workload{}, fmt.Errorf("it has more than the limit of %d pod templates", maxTemplates)
	}
	w := Workload{Name: o.String()}
	for _, spec := range o.specs {
		template, err := o.template(spec)
		if err != nil && len(o.specs) > 1 {
			err = fmt.Errorf("%.300s: %w", spec, err)
		}
		if err != nil {
			return Workload{}, err
		}
		w.Templates = append(w.Templates, template)
	}
	for _, stray := range o.strays[:min(len(o.strays), maxTemplates)] {
		w.Notes = append(w.Notes, fmt.Sprintf("%.300s has an image or resources outside any pod template, and is not judged.", cmp.Or(stray.String(), w.Name)))
	}
	return w, nil
}

func (o *object) lackOfTemplate() error {
	made := "that pod"
	if fieldsOf(o.strays[0].get("domain")) != nil {
		made = "the machine's virt-launcher pod"
	}
	return fmt.Errorf("it has no pod template, which is a list named containers. If a controller makes its pod, give %s instead: "+
		"kubectl get pod NAME -o yaml | kubectl nrt fit -f -", made)
}

func (o *object) template(spec place) (Template, error) {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: o.namespace, Name: o.name}}
	if role := roleOf(spec); len(o.specs) > 1 && role != "" {
		pod.Name += "-" + role
	}
	if err := o.decodeSpec(spec.fields, &pod.Spec); err != nil {
		return Template{}, rootCause(err)
	}
	// Of a Pod's status only this bears on its admission: the devices that a claim serves are not the device manager's.
	if claims := fieldsOf(o.get("status")).get("extendedResourceClaimStatus"); claims != nil {
		if err := json.Unmarshal(claims, &pod.Status.ExtendedResourceClaimStatus); err != nil {
			return Template{}, rootCause(err)
		}
	}
	if err := complete(pod); err != nil {
		return Template{}, err
	}
	replicas, err := replicasOf(spec)
	if err != nil {
		return Template{}, err
	}
	rollout, err := o.rollout()
	if rollout != nil && fieldsOf(o.get("spec")).text("replicas") == "" {
		replicas = 1
	}
	return Template{Pod: pod, Replicas: replicas, Rollout: rollout, Kind: o.kind}, err
}

// decodeSpec is strict, as kubectl is: a misspelled or misplaced "limits" would make it a pod that fits anywhere.
// A custom kind may add single values of its own, as Knative does with containerConcurrency.
func (o *object) decodeSpec(f fields, spec *corev1.PodSpec) error {
	checked := maps.Clone(f)
	if group, _, _ := strings.Cut(o.text("apiVersion"), "/"); strings.Contains(group, ".") {
		maps.DeleteFunc(checked, func(_ string, value json.RawMessage) bool { return !isNested(value) })
	}
	// What was decoded from JSON encodes again.
	checkedText, _ := json.Marshal(checked)
	text, _ := json.Marshal(f)
	return cmp.Or(yaml.UnmarshalStrict(checkedText, new(corev1.PodSpec)), yaml.Unmarshal(text, spec))
}

// roleOf tells a template from its siblings: by the name of its list's item, or by its key, as in headGroupSpec.
func roleOf(spec place) string {
	for at := &spec; at.parent != nil; at = at.parent {
		if at.index != "" {
			return cmp.Or(at.text("name"), at.text("groupName"), strings.Trim(at.index, "[]"))
		}
		role := strings.ToLower(at.key)
		for _, suffix := range []string{"spec", "template", "group", "pod", "job"} {
			role = strings.TrimSuffix(role, suffix)
		}
		if role != "" {
			return role
		}
	}
	return ""
}

// rootCause drops the library's account of its own steps.
func rootCause(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return errors.New(strings.NewReplacer("while decoding JSON: ", "", "json: ", "").Replace(err.Error()))
}
