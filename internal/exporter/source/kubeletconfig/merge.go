package kubeletconfig

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"sigs.k8s.io/yaml"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/relay/volume"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/yamlfile"
)

const (
	configKind         = "KubeletConfiguration"
	topologyOptionsKey = "topologyManagerPolicyOptions"
	cpuOptionsKey      = "cpuManagerPolicyOptions"
)

// keys are the keys that node.Policy has. No other is decoded for it, so an odd value elsewhere in a file does no harm.
var keys = []string{
	"topologyManagerPolicy", "topologyManagerScope", "cpuManagerPolicy", "memoryManagerPolicy", topologyOptionsKey, cpuOptionsKey,
}

// ErrKubeconfig means that a kubeconfig was given where the kubelet's configuration belongs.
var ErrKubeconfig = errors.New("this is a kubeconfig, not the kubelet's configuration (kubeadm keeps that in /var/lib/kubelet/config.yaml)")

// merge applies each file to those before it as a JSON merge patch, as the kubelet does. The result has no defaults yet.
func merge(files []volume.File) (node.Policy, error) {
	merged := []byte("{}")
	var sources []string
	for _, file := range files {
		patch, err := findConfig(file.Content)
		if err == nil {
			merged, err = jsonpatch.MergePatch(merged, patch)
		}
		if err != nil {
			return node.Policy{}, fmt.Errorf("%s: %w", file.Path, err)
		}
		sources = append(sources, file.Path)
	}
	source := strings.Join(sources, ", ")
	// The kubelet refuses an empty file, so this one is being rewritten or is not the kubelet's.
	if len(files) > 0 && string(merged) == "{}" {
		return node.Policy{}, fmt.Errorf("%s is empty", source)
	}
	var policy node.Policy
	if err := yaml.Unmarshal(merged, &policy); err != nil {
		return node.Policy{}, fmt.Errorf("%s: %w", source, err)
	}
	policy.Source = source
	return policy, nil
}

// findConfig returns the kubelet's configuration among a file's documents, as JSON. kubeadm's files hold other kinds too.
func findConfig(content []byte) ([]byte, error) {
	documents, err := yamlfile.ParseToJSON(content)
	if err != nil || len(documents) == 0 {
		return []byte("{}"), err
	}
	var configs [][]byte
	var other error
	for _, document := range documents {
		var header struct {
			Kind                    string
			Clusters, KubeletConfig json.RawMessage
		}
		switch err := json.Unmarshal(document, &header); {
		case err != nil:
			return nil, errors.New("expected keys and values")
		case header.KubeletConfig != nil: // A reply of /configz is wrapped.
			configs = append(configs, header.KubeletConfig)
		case header.Kind == "Config" || header.Kind == "" && header.Clusters != nil:
			other = ErrKubeconfig
		case header.Kind == "" || strings.EqualFold(header.Kind, configKind):
			configs = append(configs, document)
		default:
			other = fmt.Errorf("the kind is %.80q, not %s", header.Kind, configKind)
		}
	}
	switch len(configs) {
	case 0:
		return nil, other
	case 1:
		return configs[0], checkCase(configs[0])
	}
	return nil, fmt.Errorf("%d documents may be the %s: keep one", len(configs), configKind)
}

// checkCase refuses a key in the wrong letter case. The kubelet ignores such a key, so publishing its value would be
// wrong, and ignoring it in silence would hide the mistake.
func checkCase(config []byte) error {
	var fields map[string]json.RawMessage
	err := json.Unmarshal(config, &fields)
	for written := range fields {
		for _, key := range keys {
			if written != key && strings.EqualFold(written, key) {
				return fmt.Errorf("the kubelet ignores the key %s for its letter case: write %s", written, key)
			}
		}
	}
	return err
}

// complete fills in the kubelet's defaults, and checks the values.
func complete(p node.Policy) (node.Policy, error) {
	_, zonesErr := strconv.ParseUint(cmp.Or(p.TopologyOptions[node.MaxZonesOption], "8"), 10, 32)
	_, coresErr := strconv.ParseBool(cmp.Or(p.CPUOptions[node.FullPCPUsOnlyOption], "false"))
	for _, check := range []struct {
		key string
		err error
	}{
		{"topologyManagerPolicy", p.Topology.Set(string(cmp.Or(p.Topology, node.TopologyNone)))},
		{"topologyManagerScope", p.Scope.Set(string(cmp.Or(p.Scope, node.ContainerScope)))},
		{"cpuManagerPolicy", p.CPU.Set(string(cmp.Or(p.CPU, node.CPUNone)))},
		{"memoryManagerPolicy", p.Memory.Set(string(cmp.Or(p.Memory, node.MemoryNone)))},
		{node.MaxZonesOption + " is not a number of zones", zonesErr},
		{node.FullPCPUsOnlyOption + " is neither true nor false", coresErr},
	} {
		if check.err != nil {
			return node.Policy{}, fmt.Errorf("%s: %s: %w", p.Source, check.key, check.err)
		}
	}
	return p, nil
}
