package kubeletconfig

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/relay/volume"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/yamlfile"
)

const (
	configKind         = "KubeletConfiguration"
	topologyOptionsKey = "topologyManagerPolicyOptions"
	cpuOptionsKey      = "cpuManagerPolicyOptions"
)

// merged is the kubelet's files laid over each other, as JSON merge patches, before defaults and checks.
// Only the keys that matter here are looked at, so that no other can be in the way.
// Of a repeated key the last counts, as it does for the kubelet.
type merged struct {
	values map[string]origin
	// options holds the entries of each map of options, by the map's key.
	options map[string]options
}

// options is one manager's policy options.
type options map[string]string

// origin is a value and where it stands.
type origin struct{ text, place string }

func newMerged() *merged {
	return &merged{values: map[string]origin{}, options: map[string]options{topologyOptionsKey: {}, cpuOptionsKey: {}}}
}

// policyField ties a key and its flag to their place in a Policy and to the kubelet's default.
type policyField struct {
	key, flag, preset string
	set               func(string) error
}

func policyFields(p *node.Policy) []policyField {
	return []policyField{
		{"topologyManagerPolicy", volume.TopologyPolicyFlag, string(node.TopologyNone), p.Topology.Set},
		{"topologyManagerScope", volume.TopologyScopeFlag, string(node.ContainerScope), p.Scope.Set},
		{"cpuManagerPolicy", volume.CPUPolicyFlag, string(node.CPUNone), p.CPU.Set},
		{"memoryManagerPolicy", volume.MemoryPolicyFlag, string(node.MemoryNone), p.Memory.Set},
	}
}

// apply lays the documents of one file, or of a /configz reply, over what came before.
func (m *merged) apply(name string, documents []*yaml.Node) error {
	fields, err := configFields(documents)
	for _, field := range fields {
		if err = m.applyField(name, field); err != nil {
			break
		}
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

func (m *merged) applyField(name string, field yamlfile.Field) error {
	for key, options := range m.options {
		if strings.EqualFold(field.Key, key) {
			return cmp.Or(checkCase(field, key), options.apply(field.Value))
		}
	}
	for _, known := range policyFields(new(node.Policy)) {
		if strings.EqualFold(field.Key, known.key) {
			text, err := yamlfile.Text(field.Value)
			m.values[known.key] = origin{text, fmt.Sprintf("%s: line %d", name, field.Value.Line)}
			return cmp.Or(checkCase(field, known.key), err)
		}
	}
	return nil
}

// checkCase refuses to pick between what the author meant and what the kubelet does.
func checkCase(field yamlfile.Field, key string) error {
	if field.Key != key {
		return fmt.Errorf("line %d: the kubelet ignores the key %s for its letter case: write %s", field.Value.Line, field.Key, key)
	}
	return nil
}

func (o options) apply(patch *yaml.Node) error {
	if yamlfile.IsNull(patch) {
		clear(o)
	}
	fields, err := yamlfile.LastFields(patch)
	for _, option := range fields {
		if yamlfile.IsNull(option.Value) {
			delete(o, option.Key)
		} else if o[option.Key], err = yamlfile.Text(option.Value); err != nil {
			break
		}
	}
	return err
}

func (o options) orNil() map[string]string {
	if len(o) == 0 {
		return nil
	}
	return o
}

func (m *merged) policy(source string) (node.Policy, error) {
	policy := node.Policy{Source: source, TopologyOptions: m.options[topologyOptionsKey].orNil(), CPUOptions: m.options[cpuOptionsKey].orNil()}
	for _, field := range policyFields(&policy) {
		value := m.values[field.key]
		if err := field.set(cmp.Or(value.text, field.preset)); err != nil {
			return node.Policy{}, fmt.Errorf("%s: %s: %w", value.place, field.key, err)
		}
	}
	if limit, isSet := policy.TopologyOptions[node.MaxZonesOption]; isSet {
		if n, err := strconv.Atoi(limit); err != nil || n < 1 {
			return node.Policy{}, fmt.Errorf("%s: %s: %.40q is not a number of zones", source, node.MaxZonesOption, limit)
		}
	}
	if value, isSet := policy.CPUOptions[node.FullPCPUsOnlyOption]; isSet {
		if _, err := strconv.ParseBool(value); err != nil {
			return node.Policy{}, fmt.Errorf("%s: %s: %.40q is neither true nor false", source, node.FullPCPUsOnlyOption, value)
		}
	}
	return policy, nil
}

// ErrKubeconfig means that a kubeconfig was given where the kubelet's configuration belongs.
var ErrKubeconfig = errors.New("this is a kubeconfig, not the kubelet's configuration (kubeadm keeps that in /var/lib/kubelet/config.yaml)")

// configFields finds the kubelet's configuration among a file's documents. kubeadm's files hold other kinds too.
func configFields(documents []*yaml.Node) ([]yamlfile.Field, error) {
	var configs [][]yamlfile.Field
	var other error
	for _, document := range documents {
		fields, err := unwrap(document)
		if err != nil {
			return nil, err
		}
		switch kind := kindOf(fields); {
		case kind == "" || strings.EqualFold(kind, configKind):
			configs = append(configs, fields)
		case kind == "Config":
			other = ErrKubeconfig
		default:
			other = fmt.Errorf("the kind is %.80q, not %s", kind, configKind)
		}
	}
	switch len(configs) {
	case 0:
		return nil, other
	case 1:
		return configs[0], nil
	}
	return nil, fmt.Errorf("%d documents may be the %s: keep one", len(configs), configKind)
}

// unwrap returns a document's keys, looking inside the wrapper of a /configz reply.
func unwrap(document *yaml.Node) ([]yamlfile.Field, error) {
	fields, err := yamlfile.LastFields(document)
	for _, field := range fields {
		if strings.EqualFold(field.Key, "kubeletconfig") {
			return yamlfile.LastFields(field.Value)
		}
	}
	return fields, err
}

func kindOf(fields []yamlfile.Field) string {
	kind := ""
	for _, field := range fields {
		switch strings.ToLower(field.Key) {
		case "kind":
			return field.Value.Value
		case "clusters":
			// A kubeconfig works without its kind.
			kind = "Config"
		}
	}
	return kind
}
