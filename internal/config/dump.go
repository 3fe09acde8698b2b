package config

import (
	"bytes"
	"errors"
	"strings"

	"go.yaml.in/yaml/v3"
)

// YAML returns the effective settings, as a daemon/config.yaml that gives the same again.
func (c *Config) YAML() ([]byte, error) {
	root := &yaml.Node{Kind: yaml.MappingNode}
	for _, s := range c.settings() {
		if s.key == "" {
			continue
		}
		node := nodeAt(root, s.key)
		if node.SetString(s.value.get()); s.value.kind == kindBool || s.value.kind == kindInt {
			node.Tag = ""
		}
	}
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	err := errors.Join(
		nodeAt(root, resourceExcludeKey).Encode(c.ExcludedResources),
		nodeAt(root, podExcludeKey).Encode(c.ExcludedPods),
		encoder.Encode(root),
		encoder.Close(),
	)
	return out.Bytes(), err
}

// nodeAt returns the value at a dotted key, adding what is missing.
func nodeAt(node *yaml.Node, key string) *yaml.Node {
parts:
	for part := range strings.SplitSeq(key, ".") {
		for i := 0; i < len(node.Content); i += 2 {
			if node.Content[i].Value == part {
				node = node.Content[i+1]
				continue parts
			}
		}
		child := &yaml.Node{Kind: yaml.MappingNode}
		node.Content = append(node.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: part}, child)
		node = child
	}
	return node
}
