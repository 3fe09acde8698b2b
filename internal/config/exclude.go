package config

import (
	"fmt"
	"path"
	"strings"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/accounting"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/yamlfile"
)

// maxExclusions bounds the entries of a list, which YAML's aliases can multiply.
const maxExclusions = 100000

func (l *loader) readResourceExclude(node *yaml.Node) error {
	nodes, err := yamlfile.Fields(node)
	l.ExcludedResources = map[string][]corev1.ResourceName{}
	total := 0
	for _, field := range nodes {
		names, err := readList[corev1.ResourceName](field.Value)
		if err != nil {
			return err
		}
		total += len(names)
		if total > maxExclusions {
			return fmt.Errorf("more than the limit of %d names", maxExclusions)
		}
		for i, name := range names {
			// Only a device's name can be meant in another letter case.
			if lower := corev1.ResourceName(strings.ToLower(string(name))); lower == corev1.ResourceCPU || lower == corev1.ResourceMemory {
				names[i] = lower
			}
		}
		// Node names are in lower case.
		name := strings.ToLower(field.Key)
		l.ExcludedResources[name] = append(l.ExcludedResources[name], names...)
	}
	return err
}

func (l *loader) readPodExclude(file string, node *yaml.Node) error {
	items, err := yamlfile.Items(node)
	if len(items) > maxExclusions {
		return fmt.Errorf("more than the limit of %d patterns", maxExclusions)
	}
	l.ExcludedPods = nil
	for _, item := range items {
		var pattern accounting.PodPattern
		if err := l.readMapping(file, "", item, schema{"namespacePattern": readPattern(&pattern.Namespace), "namePattern": readPattern(&pattern.Name)}); err != nil {
			return err
		}
		if pattern.Namespace == "" || pattern.Name == "" {
			l.Warnings = append(l.Warnings, fmt.Sprintf(`%s: line %d: this podExclude entry matches no pod: it needs both namespacePattern and namePattern, which may be "*"`, file, item.Line))
		}
		l.ExcludedPods = append(l.ExcludedPods, pattern)
	}
	return err
}

func readPattern(target *string) func(*yaml.Node) error {
	return func(node *yaml.Node) error {
		text, err := yamlfile.Text(node)
		// Pods and namespaces have lower-case names.
		*target = strings.ToLower(strings.TrimSpace(text))
		if _, malformed := path.Match(*target, ""); malformed != nil {
			return fmt.Errorf("line %d: %.80q is not a shell pattern", node.Line, text)
		}
		return err
	}
}
