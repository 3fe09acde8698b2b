package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/smallfile"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/yamlfile"
)

// The keys of the daemon's files that the code names, besides their rows in the table of settings.
const (
	policyKey          = "topologyExporter.topologyManagerPolicy"
	scopeKey           = "topologyExporter.topologyManagerScope"
	referenceKey       = "topologyExporter.referenceContainer"
	resourceExcludeKey = "resourceMonitor.resourceExclude"
	podExcludeKey      = "resourceMonitor.podExclude"
	// Existing config files also have the list under this key.
	podExcludeAlias = "topologyExporter.podExclude"
)

// schema has the dotted keys that a mapping may hold, each with the function that reads its value.
type schema map[string]func(*yaml.Node) error

func (l *loader) daemonSchema(file string) schema {
	keys := schema{
		resourceExcludeKey: l.readResourceExclude,
		podExcludeKey:      func(node *yaml.Node) error { return l.readPodExclude(file, node) },
	}
	keys[podExcludeAlias] = keys[podExcludeKey]
	for _, s := range l.table {
		if s.key != "" {
			keys[s.key] = func(node *yaml.Node) error { return l.readSetting(s, node) }
		}
	}
	// The reference is either one string, as in the flag, or a mapping of its three parts, as in a dump.
	readWhole := keys[referenceKey]
	keys[referenceKey] = func(node *yaml.Node) error {
		if node.Kind != yaml.MappingNode {
			return readWhole(node)
		}
		parts := schema{
			"namespace": readText(&l.OwnPod.Namespace), "podName": readText(&l.OwnPod.Name), "containerName": readText(&l.ownContainer),
		}
		return l.readMapping(file, "", node, parts)
	}
	return keys
}

func (l *loader) readDaemonFiles(root string) error {
	main := filepath.Join(root, "daemon", "config.yaml")
	entries, err := os.ReadDir(main + ".d")
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	paths := []string{main}
	for _, entry := range entries {
		path := filepath.Join(main+".d", entry.Name())
		// A ConfigMap's files are symlinks, beside its ..data entries.
		if info, err := os.Stat(path); err == nil && !info.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
			paths = append(paths, path)
		}
	}
	for _, path := range paths {
		if err := l.readFile(path, l.daemonSchema(path)); err != nil {
			return err
		}
	}
	return nil
}

func (l *loader) readExtraFile(path string) error {
	daemon := l.daemonSchema(path)
	return l.readFile(path, schema{
		"kubelet.topologyManagerPolicy": daemon[policyKey],
		"kubelet.topologyManagerScope":  daemon[scopeKey],
		"resourceExclude":               daemon[resourceExcludeKey],
		"podExclude":                    daemon[podExcludeKey],
	})
}

// readFile applies a file, if it exists.
func (l *loader) readFile(path string, keys schema) error {
	content, err := smallfile.Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	documents, err := yamlfile.Parse(content)
	if len(documents) > 1 {
		err = fmt.Errorf("line %d starts a second YAML document: keep one", documents[1].Line)
	} else if len(documents) == 1 {
		err = l.readMapping(path, "", documents[0], keys)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// readMapping applies the keys below prefix, in any letter case.
func (l *loader) readMapping(file, prefix string, node *yaml.Node, keys schema) error {
	fields, err := yamlfile.Fields(node)
	if err != nil {
		return err
	}
	valid := keys.withSections()
	seen := map[string]bool{}
	for _, field := range fields {
		i := slices.IndexFunc(valid, func(key string) bool { return strings.EqualFold(key, prefix+field.Key) })
		if i < 0 {
			l.warnOfKey(file, prefix+field.Key, valid)
			continue
		}
		key := valid[i]
		if seen[key] {
			return fmt.Errorf("line %d: %s stands twice, in different letter cases", field.Value.Line, key)
		}
		seen[key] = true
		if read := keys[key]; read != nil {
			if err := read(field.Value); err != nil {
				return fmt.Errorf("%s: %w", key, err)
			}
		} else if err := l.readMapping(file, key+".", field.Value, keys); err != nil {
			return err
		}
	}
	return nil
}

// withSections returns the keys, and the sections that hold them, in order.
func (s schema) withSections() []string {
	all := map[string]bool{}
	for key := range s {
		for end := len(key); end > 0; end = strings.LastIndex(key[:end], ".") {
			all[key[:end]] = true
		}
	}
	return slices.Sorted(maps.Keys(all))
}

func (l *loader) readSetting(s setting, node *yaml.Node) error {
	text, err := yamlfile.Text(node)
	if s.value.kind == kindList && node.Kind == yaml.SequenceNode {
		var items []string
		err = node.Decode(&items)
		text = strings.Join(items, ",")
	}
	text = strings.TrimSpace(text)
	// A blank value leaves the setting as it is.
	if err != nil || text == "" {
		return err
	}
	if err := l.set(s, text); err != nil {
		return fmt.Errorf("line %d: %w", node.Line, err)
	}
	return nil
}

func readText(target *string) func(*yaml.Node) error {
	return func(node *yaml.Node) error {
		text, err := yamlfile.Text(node)
		*target = cmp.Or(strings.TrimSpace(text), *target)
		return err
	}
}
