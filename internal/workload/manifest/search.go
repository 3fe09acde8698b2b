package manifest

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// maxDepth is three times that of the deepest template in a common kind.
const maxDepth = 32

// object is one Kubernetes object, and what was found in it.
type object struct {
	fields
	kind, namespace, name string
	// specs are the places that have the shape of a pod's spec.
	specs []place
	// containers are the places outside those that look like a container or a virtual machine.
	// amounts are the places outside those that give an amount of CPUs, memory or devices.
	// looseAmounts are those that may give one.
	containers, amounts, looseAmounts []place
}

// place is a mapping within an object, and the path to it.
type place struct {
	fields
	// key is its key in parent. For an item of a list, that is the list's key, and index is set.
	key, index string
	parent     *place
}

// isWithin tells whether the place is another one, or lies inside it.
func (p place) isWithin(other place) bool {
	return other.parent == nil || strings.HasPrefix(p.String()+".", other.String()+".")
}

func (p place) String() string {
	if p.parent == nil {
		return ""
	}
	return strings.TrimPrefix(p.parent.String()+"."+p.key+p.index, ".")
}

// search finds pod templates by their shape, so that it needs no list of kinds.
type search struct{ objects []*object }

// workloads returns the objects that would run something. Kubernetes' own kinds also give amounts for other purposes,
// as a ResourceQuota does, and none of them makes a pod from amounts alone.
func (s *search) workloads() []*object {
	return slices.DeleteFunc(slices.Clone(s.objects), func(o *object) bool {
		return len(o.specs)+len(o.containers) == 0 && (len(o.amounts) == 0 || !o.isCustom())
	})
}

func (s *search) visit(owner *object, at place, value json.RawMessage, depth int) error {
	if !isNested(value) {
		return nil
	}
	if depth > maxDepth {
		return fmt.Errorf("it is nested deeper than the limit of %d levels", maxDepth)
	}
	for i, item := range itemsOf(value) {
		at.index = "[" + strconv.Itoa(i) + "]"
		if err := s.visit(owner, at, item, depth+1); err != nil {
			return err
		}
	}
	at.fields = fieldsOf(value)
	if at.fields == nil {
		return nil
	}
	// A List, or any other object, may hold whole objects.
	if owner == nil || at.text("kind") != "" && fieldsOf(at.get("metadata")).text("name") != "" {
		owner = s.addObject(at.fields)
		at = place{fields: at.fields}
	}
	// Its schema describes containers, and has none.
	if strings.EqualFold(owner.kind, "CustomResourceDefinition") {
		return nil
	}
	outside := at.fields
	if isNested(at.get("containers")) {
		owner.specs = append(owner.specs, at)
		_, outside = owner.splitSpec(at)
	}
	if looksLikeContainer(outside) {
		owner.containers = append(owner.containers, at)
	}
	if hasAmounts(outside) {
		owner.amounts = append(owner.amounts, at)
	} else if mayHaveAmounts(outside) {
		owner.looseAmounts = append(owner.looseAmounts, at)
	}
	for _, key := range slices.Sorted(maps.Keys(outside)) {
		if slices.Contains([]string{"metadata", "status", "data", "stringdata"}, strings.ToLower(key)) {
			continue
		}
		if err := s.visit(owner, place{key: key, parent: &at}, at.fields[key], depth+1); err != nil {
			return err
		}
	}
	return nil
}

func (s *search) addObject(f fields) *object {
	metadata := fieldsOf(f.get("metadata"))
	o := &object{fields: f, kind: f.text("kind"), namespace: metadata.text("namespace"), name: metadata.text("name")}
	s.objects = append(s.objects, o)
	return o
}
