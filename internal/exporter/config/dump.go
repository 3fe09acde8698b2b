package config

import (
	"bytes"
	"errors"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// YAML returns the effective settings as a daemon/config.yaml that would give the same settings. Upstream's tools decode
// it into their own type, so each key that they know is written in the form that they expect.
func (c *Config) YAML() ([]byte, error) {
	root := &yaml.Node{Kind: yaml.MappingNode}
	for _, s := range c.settings() {
		if s.key != "" {
			*nodeAt(root, s.key) = scalarOf(s.value)
		}
	}
	reference := map[string]string{"namespace": c.OwnPod.Namespace, "podName": c.OwnPod.Name, "containerName": c.ownContainer}
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	err := errors.Join(
		nodeAt(root, referenceKey).Encode(reference),
		nodeAt(root, resourceExcludeKey).Encode(c.ExcludedResources),
		nodeAt(root, podExcludeKey).Encode(c.ExcludedPods),
		encoder.Encode(root),
		encoder.Close(),
	)
	return out.Bytes(), err
}

func scalarOf(v value) yaml.Node {
	node := yaml.Node{Kind: yaml.ScalarNode, Value: v.get()}
	switch v.kind {
	case kindString, kindList:
		node.SetString(v.get())
	case kindDuration:
		// This cannot fail, since the text comes from Duration.String.
		duration, _ := time.ParseDuration(v.get())
		node.Value = strconv.FormatInt(duration.Nanoseconds(), 10)
		node.LineComment = v.get()
	case kindBool, kindInt:
	}
	return node
}

// nodeAt returns the value at a dotted key, adding what is missing.
func nodeAt(node *yaml.Node, key string) *yaml.Node {
	for part := range strings.SplitSeq(key, ".") {
		node = childOf(node, part)
	}
	return node
}

func childOf(mapping *yaml.Node, key string) *yaml.Node {
	for i := 0; i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return mapping.Content[i+1]
		}
	}
	child := &yaml.Node{Kind: yaml.MappingNode}
	mapping.Content = append(mapping.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: key}, child)
	return child
}
