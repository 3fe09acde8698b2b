package manifest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// companions are all objects of a file. They are applied together with the workload, so some of them change its pods.
type companions struct {
	objects []*object
	// namespace is that of the objects which name none. It is empty if it is not known.
	namespace string
}

// applyTo changes a template's pod as the file's LimitRanges and RuntimeClass would.
func (c companions) applyTo(t *Template) error {
	spec := &t.Pod.Spec
	t.bringsServiceAccount = c.find("ServiceAccount", spec.ServiceAccountName) != nil
	t.bringsPriorityClass = c.find("PriorityClass", spec.PriorityClassName) != nil
	ranges, err := c.limitRangesFor(t)
	if err != nil {
		return err
	}
	if err := t.ApplyLimitRanges(ranges); err != nil {
		return err
	}
	if spec.RuntimeClassName == nil {
		return nil
	}
	found := c.find("RuntimeClass", *spec.RuntimeClassName)
	if found == nil {
		return nil
	}
	class := new(RuntimeClass)
	if err := decode(found.only("overhead", "scheduling"), class); err != nil {
		return fmt.Errorf("%.300s: %w", found, err)
	}
	return t.ApplyRuntimeClass(class)
}

func (c companions) find(kind, name string) *object {
	for _, o := range slices.Backward(c.objects) {
		if strings.EqualFold(o.kind, kind) && o.name == name {
			return o
		}
	}
	return nil
}

// limitRangesFor includes a LimitRange that may be in the pod's namespace, since one of the two names none.
func (c companions) limitRangesFor(t *Template) (ranges []corev1.LimitRange, err error) {
	own := cmp.Or(t.Pod.Namespace, c.namespace)
	for _, o := range c.objects {
		theirs := cmp.Or(o.namespace, c.namespace)
		isLimitRange := strings.EqualFold(o.kind, "LimitRange")
		// Passing over one whose kind is mistyped would give a pod without its defaults, which may seem to fit.
		if !isLimitRange && !o.isCustom() && itemsOf(fieldsOf(o.get("spec")).get("limits")) != nil {
			return nil, fmt.Errorf("the object %.100q has the spec.limits of a LimitRange, but its kind is %.100q", o.name, o.kind)
		}
		if !isLimitRange || own != theirs && own != "" && theirs != "" {
			continue
		}
		limitRange, err := o.limitRange()
		if err != nil {
			return nil, fmt.Errorf("%.300s: %w", o, err)
		}
		if own != theirs {
			t.Notes = append(t.Notes, fmt.Sprintf("The LimitRange %.100s is taken to be in the pod's namespace.", o.name))
		}
		ranges = append(ranges, limitRange)
	}
	return ranges, nil
}

func (o *object) limitRange() (corev1.LimitRange, error) {
	var limitRange corev1.LimitRange
	if err := decode(o.only("spec"), &limitRange); err != nil {
		return limitRange, err
	}
	limitRange.Name = o.name
	types := []corev1.LimitType{corev1.LimitTypeContainer, corev1.LimitTypePod, corev1.LimitTypePersistentVolumeClaim}
	for _, item := range limitRange.Spec.Limits {
		if !slices.Contains(types, item.Type) && !strings.Contains(string(item.Type), "/") {
			return limitRange, fmt.Errorf("the type %.100q is not Container, Pod or PersistentVolumeClaim", item.Type)
		}
		for _, list := range []corev1.ResourceList{item.Min, item.Max, item.Default, item.DefaultRequest, item.MaxLimitRequestRatio} {
			if err := checkList(list); err != nil && item.Type != corev1.LimitTypePersistentVolumeClaim {
				return limitRange, err
			}
		}
	}
	return limitRange, nil
}
