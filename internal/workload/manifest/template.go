package manifest

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// maxTemplates is far above any real workload.
const maxTemplates = 100

func (o *object) workload(file companions) (Workload, error) {
	switch {
	case len(o.specs) == 0:
		return Workload{}, o.lackOfTemplate()
	case len(o.specs) > maxTemplates:
		return Workload{}, fmt.Errorf("it has more than the limit of %d pod templates", maxTemplates)
	}
	w := Workload{Name: o.String()}
	for _, spec := range o.specs {
		template, err := o.template(spec, file)
		if err != nil && len(o.specs) > 1 {
			err = fmt.Errorf("%.300s: %w", spec, err)
		}
		if err != nil {
			return Workload{}, err
		}
		w.Templates = append(w.Templates, template)
		if o.isCustom() && isOverlay(&template.Pod.Spec) {
			w.Doubts = append(w.Doubts, fmt.Sprintf("what the operator adds to %.300s, which has neither an image nor resources", spec))
		}
	}
	o.nameWhatIsOutside(&w)
	return w, nil
}

// isOverlay tells whether a template can only be a patch for a pod that is defined elsewhere.
func isOverlay(spec *corev1.PodSpec) bool {
	return !slices.ContainsFunc(spec.Containers, func(c corev1.Container) bool { return c.Image != "" || len(c.Resources.Requests) > 0 })
}

func leavesItsSizeOpen(t Template) bool {
	return slices.ContainsFunc(t.Pod.Spec.Containers, func(c corev1.Container) bool { return len(c.Resources.Requests) == 0 })
}

func (o *object) nameWhatIsOutside(w *Workload) {
	var named []place
	amounts := o.amounts
	if slices.ContainsFunc(w.Templates, leavesItsSizeOpen) {
		amounts = slices.Concat(amounts, o.looseAmounts)
	}
	for _, at := range amounts {
		if len(named) < maxTemplates && !slices.ContainsFunc(named, at.isWithin) {
			named = append(named, at)
			const format = "the resources in %.300s, which are outside any pod template: give a pod that the workload has made instead"
			w.Doubts = append(w.Doubts, fmt.Sprintf(format, cmp.Or(at.String(), w.Name)))
		}
	}
	for _, at := range o.containers[:min(len(o.containers), maxTemplates)] {
		if !slices.ContainsFunc(named, func(amounts place) bool { return amounts.isWithin(at) }) {
			const format = "%.300s looks like a container outside any pod template, and is not judged."
			w.Notes = append(w.Notes, fmt.Sprintf(format, cmp.Or(at.String(), w.Name)))
		}
	}
}

func (o *object) lackOfTemplate() error {
	made := "that pod"
	if slices.ContainsFunc(o.containers, func(at place) bool { return fieldsOf(at.get("domain")) != nil }) {
		made = "the machine's virt-launcher pod"
	}
	return fmt.Errorf("it has no pod template, which is a list named containers. If a controller makes its pod, give %s instead: "+
		"kubectl get pod NAME -o yaml | kubectl nrt fit -f -", made)
}

func (o *object) template(spec place, file companions) (Template, error) {
	pod, err := o.pod(spec)
	if err != nil {
		return Template{}, err
	}
	t := Template{Pod: pod, Namespace: cmp.Or(o.namespace, file.namespace, corev1.NamespaceDefault), Kind: o.kind}
	t.IsFromServer = strings.EqualFold(o.kind, "Pod") && fieldsOf(o.get("metadata")).text("uid") != ""
	if t.IsFromServer {
		pod.Status.QOSClass = cmp.Or(corev1.PodQOSClass(fieldsOf(o.get("status")).text("qosClass")), pod.Status.QOSClass)
	} else if err := file.applyTo(&t); err != nil {
		return Template{}, err
	}
	t.Replicas, err = replicasOf(spec)
	if err != nil {
		return Template{}, err
	}
	t.Rollout, err = o.rollout()
	if t.Rollout != nil && fieldsOf(o.get("spec")).text("replicas") == "" {
		t.Replicas = 1
	}
	return t, err
}

// pod returns the pod of one template, with its defaults.
func (o *object) pod(spec place) (*corev1.Pod, error) {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: o.namespace, Name: o.name}}
	if role := roleOf(spec); len(o.specs) > 1 && role != "" {
		pod.Name += "-" + role
	}
	// A custom kind may have the pod's labels and annotations beside its containers.
	own, foreign := o.splitSpec(spec)
	metadata := foreign
	if spec.parent != nil && spec.parent.get("metadata") != nil {
		metadata = fieldsOf(spec.parent.get("metadata"))
	}
	pod.Labels = fieldsOf(metadata.get("labels")).texts()
	pod.Annotations = fieldsOf(metadata.get("annotations")).texts()
	if err := decode(own, &pod.Spec); err != nil {
		return nil, err
	}
	// Of a Pod's status only this bears on its admission: the devices that a claim serves are not the device manager's.
	if err := decode(fieldsOf(o.get("status")).only("extendedResourceClaimStatus"), &pod.Status); err != nil {
		return nil, err
	}
	// The controller of a custom kind may name the containers itself.
	for i, c := range containersOf(&pod.Spec) {
		if c.Name == "" && o.isCustom() {
			c.Name = "unnamed-" + strconv.Itoa(i)
		}
	}
	return pod, complete(pod)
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
