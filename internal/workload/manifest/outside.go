package manifest

import (
	"reflect"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// This file recognises what a workload asks for outside its pod templates. An operator often takes a pod's size from
// fields of its own, and the template is then only an overlay. It goes by shapes and words, so it needs no list of kinds.

// amountKey matches the keys under which kinds give an amount of CPUs, memory or accelerators, such as cpu, coreLimit
// and nvidia.com/gpu.
var amountKey = regexp.MustCompile(
	`(?i)(^|/)(v?cpus?|cores?|gpus?|tpus?|memory|mem|ram)[-_.]?(limits?|requests?|count|size|overhead|[mg]i?b)?$|^hugepages-`)

// looseKey matches more, such as numGPUs and executor-memory. These are often an application's own settings, so they
// count only beside a template that leaves its size open.
var looseKey = regexp.MustCompile(`(?i)cpu|cores|gpu|tpus|memory`)

// amountValue matches a number with or without a unit. Kinds have units of their own, such as 8g.
var amountValue = regexp.MustCompile(`^[0-9.]+ ?[A-Za-z]{0,3}$`)

// hasAmounts tells whether a mapping gives an amount of something that a pod would get. Storage does not count.
func hasAmounts(f fields) bool {
	for key, value := range f {
		if amountKey.MatchString(key) && amountValue.MatchString(textOf(value)) {
			return true
		}
		if !strings.EqualFold(key, "requests") && !strings.EqualFold(key, "limits") {
			continue
		}
		for name := range fieldsOf(value) {
			if strings.Contains(name, "/") {
				return true
			}
		}
	}
	return false
}

// mayHaveAmounts tells whether a mapping has a number under a key that mentions a resource.
func mayHaveAmounts(f fields) bool {
	for key, value := range f {
		if looseKey.MatchString(key) && amountValue.MatchString(textOf(value)) {
			return true
		}
	}
	return false
}

// looksLikeContainer tells whether a mapping has an image, a virtual machine's domain, or a request of CPUs or memory.
func looksLikeContainer(f fields) bool {
	resources := fieldsOf(f.get("resources"))
	return f.text("image") != "" || fieldsOf(f.get("domain")) != nil ||
		hasAmounts(fieldsOf(resources.get("limits"))) || hasAmounts(fieldsOf(resources.get("requests")))
}

// isCustom tells whether an object is of a kind that Kubernetes itself does not define.
func (o *object) isCustom() bool {
	group, _, hasGroup := strings.Cut(o.text("apiVersion"), "/")
	return hasGroup && strings.Contains(group, ".") && !strings.HasSuffix(group, ".k8s.io")
}

// splitSpec separates the fields of a pod's spec from those that a custom kind has put beside them.
func (o *object) splitSpec(spec place) (own, foreign fields) {
	if !o.isCustom() {
		return spec.fields, nil
	}
	own, foreign = fields{}, fields{}
	for key, value := range spec.fields {
		if isPodSpecField(key) {
			own[key] = value
		} else {
			foreign[key] = value
		}
	}
	// Among a kind's own fields, "resources" is usually that of a container which the operator adds, and not the pod's.
	isKindsOwnSpec := len(foreign) > 0 || spec.parent == nil || spec.parent.parent == nil
	for key, value := range own {
		if isKindsOwnSpec && strings.EqualFold(key, "resources") {
			foreign[key] = value
			delete(own, key)
		}
	}
	return own, foreign
}

func isPodSpecField(key string) bool {
	for field := range reflect.TypeFor[corev1.PodSpec]().Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); strings.EqualFold(name, key) {
			return true
		}
	}
	return false
}
