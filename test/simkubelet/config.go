package simkubelet

import (
	"cmp"

	"sigs.k8s.io/yaml"
)

// TopologyPolicy is a value of topologyManagerPolicy.
type TopologyPolicy string

// Only SingleNUMANode keeps a pod from spanning zones.
const (
	SingleNUMANode TopologyPolicy = "single-numa-node"
	Restricted     TopologyPolicy = "restricted"
)

// Config is the part of the kubelet's configuration that decides placement.
type Config struct {
	// TopologyPolicy defaults to SingleNUMANode.
	TopologyPolicy                  TopologyPolicy
	TopologyOptions                 map[string]string
	PodScope                        bool
	CPUManagerOff, MemoryManagerOff bool
	// FullPCPUsOnly keeps back the siblings of reserved CPUs.
	FullPCPUsOnly bool
}

func (c Config) cpuPolicy() string {
	if c.CPUManagerOff {
		return "none"
	}
	return "static"
}

func (c Config) memoryPolicy() string {
	if c.MemoryManagerOff {
		return "None"
	}
	return "Static"
}

// Configure replaces the configuration and its file. A real kubelet takes a new one only across a restart.
func (k *Kubelet) Configure(config Config) error {
	config.TopologyPolicy = cmp.Or(config.TopologyPolicy, SingleNUMANode)
	scope := "container"
	if config.PodScope {
		scope = "pod"
	}
	var cpuOptions map[string]string
	if config.FullPCPUsOnly {
		cpuOptions = map[string]string{"full-pcpus-only": "true"}
	}
	content, err := yaml.Marshal(struct {
		APIVersion      string            `json:"apiVersion"`
		Kind            string            `json:"kind"`
		CPUPolicy       string            `json:"cpuManagerPolicy"`
		MemoryPolicy    string            `json:"memoryManagerPolicy"`
		TopologyPolicy  TopologyPolicy    `json:"topologyManagerPolicy"`
		TopologyScope   string            `json:"topologyManagerScope"`
		TopologyOptions map[string]string `json:"topologyManagerPolicyOptions,omitempty"`
		CPUOptions      map[string]string `json:"cpuManagerPolicyOptions,omitempty"`
	}{"kubelet.config.k8s.io/v1beta1", "KubeletConfiguration", config.cpuPolicy(), config.memoryPolicy(), config.TopologyPolicy, scope, config.TopologyOptions, cpuOptions})
	if err != nil {
		return err
	}
	k.change(func() { k.config = config })
	return replaceFile(k.ConfigFile, content)
}
