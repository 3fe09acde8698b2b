package config

import (
	"fmt"
	"path"
	"strings"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/accounting"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/yamlfile"
)

const maxPatterns = 100000

func (l *loader) readResourceExclude(node *yaml.Node) error {
	// Fields limits the number of keys. The YAML library limits how far aliases can expand.
	if _, err := yamlfile.Fields(node); err != nil {
		return err
	}
	var lists map[string][]string
	if err := node.Decode(&lists); err != nil {
		return fmt.Errorf("expected a list of resources for each node: %w", err)
	}
	l.ExcludedResources = map[string][]corev1.ResourceName{}
	for nodeName, names := range lists {
		// Node names are in lower case.
		nodeName = strings.ToLower(nodeName)
		for _, name := range names {
			if strings.EqualFold(name, "cpu") || strings.EqualFold(name, "memory") {
				name = strings.ToLower(name)
			}
			l.ExcludedResources[nodeName] = append(l.ExcludedResources[nodeName], corev1.ResourceName(strings.TrimSpace(name)))
		}
	}
	return nil
}

func (l *loader) readPodExclude(file string, node *yaml.Node) error {
	var items []yaml.Node
	if err := node.Decode(&items); err != nil || len(items) > maxPatterns {
		return fmt.Errorf("line %d: expected a list, of at most %d patterns", node.Line, maxPatterns)
	}
	l.ExcludedPods = nil
	for _, item := range items {
		var namespace, name string
		keys := schema{"namespacePattern": readText(&namespace), "namePattern": readText(&name)}
		if err := l.readMapping(file, "", &item, keys); err != nil {
			return err
		}
		for _, pattern := range []string{namespace, name} {
			if _, err := path.Match(pattern, ""); err != nil {
				return fmt.Errorf("line %d: %.80q is not a shell pattern", item.Line, pattern)
			}
		}
		if namespace == "" || name == "" {
			l.Warnings = append(l.Warnings, fmt.Sprintf(`%s: line %d: this podExclude entry matches no pod: `+
				`it needs both namespacePattern and namePattern, which may be "*"`, file, item.Line))
		}
		// Pods and namespaces have lower-case names.
		l.ExcludedPods = append(l.ExcludedPods, accounting.PodPattern{Namespace: strings.ToLower(namespace), Name: strings.ToLower(name)})
	}
	return nil
}
