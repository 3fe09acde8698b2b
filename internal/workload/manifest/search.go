package manifest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// maxDepth is three times that of the deepest template in a common kind.
const maxDepth = 32

// fields is a mapping. Its keys may be in any letter case.
type fields map[string]json.RawMessage

// fieldsOf returns nil for a value that is no mapping.
func fieldsOf(value json.RawMessage) (f fields) {
	_ = json.Unmarshal(value, &f)
	return f
}

// itemsOf returns nil for a value that is no list.
func itemsOf(value json.RawMessage) (items []json.RawMessage) {
	_ = json.Unmarshal(value, &items)
	return items
}

func (f fields) get(key string) json.RawMessage {
	for name, value := range f {
		if strings.EqualFold(name, key) {
			return value
		}
	}
	return nil
}

// text returns a string or a number, and "" for anything else.
func (f fields) text(key string) string {
	value := f.get(key)
	if isNested(value) || string(value) == "null" {
		return ""
	}
	var text string
	if json.Unmarshal(value, &text) != nil {
		return string(value)
	}
	return text
}

func isNested(value json.RawMessage) bool {
	return bytes.HasPrefix(value, []byte("{")) || bytes.HasPrefix(value, []byte("["))
}

// object is one Kubernetes object, and what was found in it.
type object struct {
	fields
	kind, namespace, name string
	// specs are the places that have the shape of a pod's spec.
	specs []place
	// strays are the other places that look like a container or a virtual machine.
	strays []place
}

// place is a mapping, and the way to it from its object.
type place struct {
	fields
	// key is its key in parent. For an item of a list, that is the list's key, and index is set.
	key, index string
	parent     *place
}

func (p place) String() string {
	if p.parent == nil {
		return ""
	}
	return strings.TrimPrefix(p.parent.String()+"."+p.key+p.index, ".")
}

// search finds pod templates by their shape, so that it needs no list of kinds.
type search struct{ objects []*object }

// workloads returns the objects that would run something.
func (s *search) workloads() []*object {
	return slices.DeleteFunc(s.objects, func(o *object) bool { return len(o.specs)+len(o.strays) == 0 })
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
	// A List and its like hold whole objects.
	if owner == nil || at.text("kind") != "" && fieldsOf(at.get("metadata")).text("name") != "" {
		owner = s.addObject(at.fields)
		at = place{fields: at.fields}
	}
	switch {
	case strings.EqualFold(owner.kind, "CustomResourceDefinition"):
		// Its schema describes containers, and has none.
		return nil
	case isNested(at.get("containers")):
		owner.specs = append(owner.specs, at)
		return nil
	case runsSomething(at.fields):
		owner.strays = append(owner.strays, at)
	}
	for _, key := range slices.Sorted(maps.Keys(at.fields)) {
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

// runsSomething tells whether a mapping has an image, a virtual machine's domain, or a request of CPUs or memory.
func runsSomething(f fields) bool {
	resources := fieldsOf(f.get("resources"))
	asksFor := func(name string) bool {
		return fieldsOf(resources.get("limits")).get(name) != nil || fieldsOf(resources.get("requests")).get(name) != nil
	}
	return f.text("image") != "" || fieldsOf(f.get("domain")) != nil || asksFor("cpu") || asksFor("memory")
}
