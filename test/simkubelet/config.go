package simkubelet

import (
	"cmp"
	"fmt"

	"k8s.io/utils/cpuset"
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
	file := configFile{
		APIVersion: "kubelet.config.k8s.io/v1beta1", Kind: "KubeletConfiguration",
		CPUPolicy: config.cpuPolicy(), CPUOptions: cpuOptions, MemoryPolicy: config.memoryPolicy(),
		TopologyPolicy: config.TopologyPolicy, TopologyScope: scope, TopologyOptions: config.TopologyOptions,
	}
	file.reserve(k.machine)
	content, err := yaml.Marshal(file)
	if err != nil {
		return err
	}
	k.change(func() { k.config = config })
	return replaceFile(k.ConfigFile, content)
}

type configFile struct {
	APIVersion      string            `json:"apiVersion"`
	Kind            string            `json:"kind"`
	CPUPolicy       string            `json:"cpuManagerPolicy"`
	MemoryPolicy    string            `json:"memoryManagerPolicy"`
	TopologyPolicy  TopologyPolicy    `json:"topologyManagerPolicy"`
	TopologyScope   string            `json:"topologyManagerScope"`
	TopologyOptions map[string]string `json:"topologyManagerPolicyOptions,omitempty"`
	CPUOptions      map[string]string `json:"cpuManagerPolicyOptions,omitempty"`
	ReservedCPUs    string            `json:"reservedSystemCPUs"`
	SystemReserved  map[string]string `json:"systemReserved"`
	ReservedMemory  []zoneReservation `json:"reservedMemory"`
}

type zoneReservation struct {
	Zone   int               `json:"numaNode"`
	Limits map[string]string `json:"limits"`
}

// reserve writes the machine's reservations, without which a real kubelet would not start its static policies.
func (f *configFile) reserve(machine Machine) {
	const defaultEvictionThreshold = 100 * Mi
	cpus, memory := cpuset.New(), int64(0)
	for _, zone := range machine {
		cpus = cpus.Union(zone.ReservedCPUs)
		memory += zone.ReservedMemory
		if zone.ReservedMemory > 0 {
			f.ReservedMemory = append(f.ReservedMemory, zoneReservation{zone.ID, map[string]string{"memory": fmt.Sprint(zone.ReservedMemory)}})
		}
	}
	f.ReservedCPUs = cpus.String()
	f.SystemReserved = map[string]string{"memory": fmt.Sprint(max(0, memory-defaultEvictionThreshold))}
}
