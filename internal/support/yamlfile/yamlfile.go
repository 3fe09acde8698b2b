// Package yamlfile reads the YAML and JSON files that people write.
package yamlfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/smallfile"
)

// maxKeys is the most that one mapping may hold. An exclusion list has a key for each node.
const maxKeys = 10000

// Field is one key of a mapping.
type Field struct {
	Key   string
	Value *yaml.Node
}

// Read returns the documents of a file that are not empty.
func Read(path string) ([]*yaml.Node, error) {
	content, err := smallfile.Read(path)
	if err != nil {
		return nil, err
	}
	documents, err := Parse(content)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return documents, nil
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
		if root := document.Content[0]; !IsNull(root) {
			documents = append(documents, root)
		}
	}
}

// IsNull tells whether a value is null or left blank.
func IsNull(node *yaml.Node) bool {
	return node.ShortTag() == "!!null"
}

// Fields returns a mapping's keys in the order of their lines, with aliases and merge keys resolved.
// A null has none. A key that stands twice is an error.
func Fields(node *yaml.Node) ([]Field, error) {
	if node.Kind != yaml.MappingNode && !IsNull(node) {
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
		fields = append(fields, Field{key, resolve(&value)})
	}
	slices.SortFunc(fields, func(a, b Field) int {
		return cmp.Or(cmp.Compare(a.Value.Line, b.Value.Line), cmp.Compare(a.Key, b.Key))
	})
	return fields, nil
}

// LastFields is Fields for a reader that lets the last of a repeated key win.
func LastFields(node *yaml.Node) ([]Field, error) {
	if node.Kind != yaml.MappingNode {
		return Fields(node)
	}
	last := map[string]int{}
	for i := 0; i < len(node.Content); i += 2 {
		last[node.Content[i].Value] = i
	}
	unique := *node
	unique.Content = nil
	for _, i := range last {
		unique.Content = append(unique.Content, node.Content[i], node.Content[i+1])
	}
	return Fields(&unique)
}

// Items returns the entries of a list. A null has none.
func Items(node *yaml.Node) ([]*yaml.Node, error) {
	if node.Kind != yaml.SequenceNode && !IsNull(node) {
		return nil, fmt.Errorf("line %d: expected a list", node.Line)
	}
	items := make([]*yaml.Node, len(node.Content))
	for i, item := range node.Content {
		items[i] = resolve(item)
	}
	return items, nil
}

// Text returns a single value as it was written, or "" for a null.
func Text(node *yaml.Node) (string, error) {
	if node.Kind != yaml.ScalarNode {
		return "", fmt.Errorf("line %d: expected a single value", node.Line)
	}
	if IsNull(node) {
		return "", nil
	}
	return node.Value, nil
}

func resolve(node *yaml.Node) *yaml.Node {
	return cmp.Or(node.Alias, node)
}
