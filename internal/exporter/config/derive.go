package config

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/accounting"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/relay/volume"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/source"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/source/kube"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/source/kubeletconfig"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/nrt"
)

// complete fills in the defaults that depend on other settings, and checks what no single setting can.
func (c *Config) complete() error {
	if c.NodeName == "" {
		host, err := os.Hostname()
		if err != nil {
			return fmt.Errorf("find the node's name, which --hostname can give: %w", err)
		}
		c.NodeName = host
	}
	// The kubelet also trims its node name and puts it in lower case.
	c.NodeName = strings.ToLower(strings.TrimSpace(c.NodeName))
	if c.TouchUnit == 0 {
		return errors.New("topologyExporter.timeUnitToLimitEvents must be longer than 0")
	}
	c.Socket = strings.TrimPrefix(c.Socket, "unix://")
	c.KubeletDir = cmp.Or(c.KubeletDir, c.inferKubeletDir())
	c.Socket = cmp.Or(c.Socket, filepath.Join(c.KubeletDir, "pod-resources", "kubelet.sock"))
	c.KubeletConfigFile = cmp.Or(c.KubeletConfigFile, c.defaultKubeletConfigFile())
	// The relay's volume has the layout of the kubelet's directory, so the rest of the exporter can read it in that one's
	// place.
	c.KubeletDir = cmp.Or(c.RelayDir, c.KubeletDir)
	if c.Debug {
		c.Verbosity = max(c.Verbosity, 4)
	}
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		if slices.Contains(c.Exclusions().ExcludedResources, name) && c.Scheduler.NeedsEveryResource() {
			c.Warnings = append(c.Warnings,
				fmt.Sprintf("resourceExclude lists %s: the scheduler rejects every pod that requests it on this node", name))
		}
	}
	return nil
}

func (c *Config) inferKubeletDir() string {
	if dir := filepath.Dir(c.Socket); filepath.Base(dir) == "pod-resources" {
		return filepath.Dir(dir)
	}
	if dir := filepath.Dir(c.KubeletConfigFile); c.KubeletConfigFile != "" {
		if _, err := os.Stat(filepath.Join(dir, string(node.CPUFile))); err == nil {
			return dir
		}
	}
	return defaultKubeletDir
}

func (c *Config) defaultKubeletConfigFile() string {
	return filepath.Join(c.KubeletDir, "config.yaml")
}

// Exclusions returns what this node leaves out of its numbers.
func (c *Config) Exclusions() accounting.Exclusions {
	return accounting.Exclusions{
		Namespace:         c.Namespace,
		ExcludedPods:      c.ExcludedPods,
		ExcludedResources: slices.Concat(c.ExcludedResources["*"], c.ExcludedResources[c.NodeName]),
	}
}

// Profile returns the settings that shape the object for its scheduler.
func (c *Config) Profile() nrt.Profile {
	return nrt.Profile{Scheduler: c.Scheduler, Fingerprint: c.Fingerprint, Rule: c.Rule}
}

// CheckRelay returns a function that tells why the relay's copies are out of date, or nil if there is no relay.
func (c *Config) CheckRelay() func() error {
	if c.RelayDir == "" {
		return nil
	}
	return volume.Relay(c.RelayDir).Check
}

// Scan returns the options of a scanner. api may be nil, unless /configz is to be read.
func (c *Config) Scan(api *kube.Client) (source.Options, error) {
	options := source.Options{
		Socket: c.Socket, SysfsRoot: c.SysfsRoot, KubeletDir: c.KubeletDir,
		Policy: source.PolicySources{
			Topology: c.TopologyPolicy, Scope: c.TopologyScope, ConfigzURL: c.Configz, RelayDir: c.RelayDir,
			Files: kubeletconfig.Files{
				Main:         c.KubeletConfigFile,
				MainOptional: c.KubeletConfigFile == c.defaultKubeletConfigFile(),
				DropIns:      c.KubeletConfigDir,
			},
		},
	}
	if c.RelayDir != "" {
		options.Relay = volume.Relay(c.RelayDir)
	}
	if c.Configz == "" {
		return options, nil
	}
	if api == nil {
		return options, fmt.Errorf("--kubelet-configz needs credentials: %w", kube.ErrNoConfig)
	}
	var err error
	options.Policy.Configz, err = kubeletconfig.NewConfigz(api.Config, c.KubeletCAFile, c.KubeletSkipVerify)
	return options, err
}
