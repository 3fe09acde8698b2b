// Package escape writes JSON and YAML that a terminal shows as text.
package escape

import (
	"encoding/json"
	"fmt"
	"unicode"
	"unicode/utf8"

	"sigs.k8s.io/yaml"
)

// JSON returns a value with a newline after it, on one line if indent is empty.
// The library escapes the controls below U+0020. This adds the others, such as U+009B, which starts a terminal command.
func JSON[T any](value T, indent string) ([]byte, error) {
	raw, err := json.Marshal(value)
	if indent != "" {
		raw, err = json.MarshalIndent(value, "", indent)
	}
	if err != nil {
		return nil, err
	}
	safe := make([]byte, 0, len(raw)+1)
	for _, r := range string(raw) {
		if r > '~' && r <= 0xffff && !unicode.IsPrint(r) {
			safe = fmt.Appendf(safe, `\u%04x`, r)
		} else {
			safe = utf8.AppendRune(safe, r)
		}
	}
	return append(safe, '\n'), nil
}

// YAML returns a value as one document. The library goes by way of JSON, and cannot read a control that is raw there.
func YAML[T any](value T) ([]byte, error) {
	document, err := JSON(value, "")
	if err != nil {
		return nil, err
	}
	return yaml.JSONToYAML(document)
}
