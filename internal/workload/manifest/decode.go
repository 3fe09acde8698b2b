package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/yaml"
)

// decode fills an API type. It refuses unknown fields, as kubectl does: a misspelled or misplaced "limits" would
// otherwise give a pod that fits anywhere.
func decode[T any](f fields, target *T) error {
	text, err := json.Marshal(f)
	if err != nil {
		return err
	}
	if err := findBadQuantity("", "", text); err != nil {
		return err
	}
	if err := yaml.UnmarshalStrict(text, target); err != nil {
		return rootCause(err)
	}
	return nil
}

// quantityLists are the keys, in lower case, whose values are mappings of quantities.
var quantityLists = []string{
	"limits", "requests", "overhead", "podfixed", "min", "max", "default", "defaultrequest", "maxlimitrequestratio",
}

// findBadQuantity names the first amount that does not parse. The library's own error names neither its field nor its value.
func findBadQuantity(path, key string, value json.RawMessage) error {
	for i, item := range itemsOf(value) {
		if err := findBadQuantity(fmt.Sprintf("%s[%d]", path, i), "", item); err != nil {
			return err
		}
	}
	mapping := fieldsOf(value)
	for _, name := range slices.Sorted(maps.Keys(mapping)) {
		at := strings.TrimPrefix(path+"."+name, ".")
		holdsQuantity := slices.Contains(quantityLists, strings.ToLower(key)) || strings.EqualFold(name, "sizeLimit")
		if holdsQuantity && !isNested(mapping[name]) && !isValidQuantity(mapping[name]) {
			return fmt.Errorf("%.300s is %.60q, which is no quantity: "+
				"write a number with a unit of Kubernetes, such as 2, 500m, 16Gi or 16G",
				at, textOf(mapping[name]))
		}
		if err := findBadQuantity(at, name, mapping[name]); err != nil {
			return err
		}
	}
	return nil
}

// tinyExponent matches a number such as 1e-999999999, which the library would round for minutes.
var tinyExponent = regexp.MustCompile(`[eE]-[0-9]{4}`)

func isValidQuantity(value json.RawMessage) bool {
	return !tinyExponent.Match(value) && new(resource.Quantity).UnmarshalJSON(value) == nil
}

// rootCause drops the library's account of its own steps.
func rootCause(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return errors.New(strings.NewReplacer("while decoding JSON: ", "", "json: ", "").Replace(err.Error()))
}
