// Package yamlfile reads the YAML and JSON files that people write.
package yamlfile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"go.yaml.in/yaml/v3"
	kubeyaml "sigs.k8s.io/yaml"
)

// maxKeys is the most that one mapping may hold. An exclusion list has a key for each node.
const maxKeys = 10000

// Field is one key of a mapping.
type Field struct {
	Key   string
	Value *yaml.Node
}

// Parse returns the documents that are not empty.
func Parse(content []byte) ([]*yaml.Node, error) {
	var documents []*yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(content)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, fmt.Errorf("%w (expected YAML or JSON, with plain spaces, no tabs for indentation and only # for comments)", err)
		}
		if root := document.Content[0]; !isNull(root) {
			documents = append(documents, root)
		}
	}
}

// ParseToJSON returns the same documents as Kubernetes reads them. Of a repeated key the last counts.
func ParseToJSON(content []byte) ([]json.RawMessage, error) {
	documents, err := Parse(content)
	converted := make([]json.RawMessage, len(documents))
	for i, document := range documents {
		text, err := yaml.Marshal(document)
		if err == nil {
			converted[i], err = kubeyaml.YAMLToJSON(text)
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", document.Line, err)
		}
	}
	return converted, err
}

// isNull tells whether a value is null or left blank.
func isNull(node *yaml.Node) bool {
	return node.ShortTag() == "!!null"
}

// Fields returns a mapping's keys in the order of their lines, with aliases and merge keys resolved.
// A null has none. A key that stands twice is an error.
func Fields(node *yaml.Node) ([]Field, error) {
	node = cmp.Or(node.Alias, node)
	if node.Kind != yaml.MappingNode && !isNull(node) {
		return nil, fmt.Errorf("line %d: expected keys and values", node.Line)
	}
	// The library compares every key with every other.
	if len(node.Content) > 2*maxKeys {
		return nil, fmt.Errorf("line %d: more than the limit of %d keys", node.Line, maxKeys)
	}
	var values map[string]yaml.Node
	if err := node.Decode(&values); err != nil {
		return nil, err
	}
	fields := make([]Field, 0, len(values))
	for key, value := range values {
		fields = append(fields, Field{key, cmp.Or(value.Alias, &value)})
	}
	slices.SortFunc(fields, func(a, b Field) int {
		return cmp.Or(cmp.Compare(a.Value.Line, b.Value.Line), cmp.Compare(a.Key, b.Key))
	})
	return fields, nil
}

// Text returns a single value as it was written, or "" for a null.
func Text(node *yaml.Node) (string, error) {
	if node.Kind != yaml.ScalarNode {
		return "", fmt.Errorf("line %d: expected a single value", node.Line)
	}
	if isNull(node) {
		return "", nil
	}
	return node.Value, nil
}
