package volume

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// Kubelet is what the relay has seen of how the kubelet is set up. Every path is the node's.
type Kubelet struct {
	// Dir and DevicePluginsDir are where the state files are copied from.
	Dir              string `json:"dir"`
	DevicePluginsDir string `json:"devicePluginsDir"`
	// Started is when the kubelet made its socket, or zero if there is none.
	Started time.Time `json:"started"`
	// Flags are those of the running kubelet that bear on its policies and reservations, in order.
	Flags []Flag `json:"flags"`
	// FlagsProblem says why they are not known, if they are not.
	FlagsProblem string `json:"flagsProblem"`
	ConfigFiles
	// AtStart has the files as the running kubelet found them. It is set only if they have been written since.
	AtStart *ConfigFiles `json:"atStart,omitempty"`
}

// ConfigFiles are the kubelet's configuration files at one moment.
type ConfigFiles struct {
	Main    Config `json:"main"`
	DropIns Config `json:"dropIns"`
}

// Flag is one flag of a command line. Its name has no leading dashes.
type Flag struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// The flags that are passed on. The rest of a command line may hold credentials.
const (
	ConfigFlag          = "config"
	ConfigDirFlag       = "config-dir"
	TopologyPolicyFlag  = "topology-manager-policy"
	TopologyScopeFlag   = "topology-manager-scope"
	TopologyOptionsFlag = "topology-manager-policy-options"
	CPUPolicyFlag       = "cpu-manager-policy"
	CPUOptionsFlag      = "cpu-manager-policy-options"
	MemoryPolicyFlag    = "memory-manager-policy"
	ReservedCPUsFlag    = "reserved-cpus"
	ReservedMemoryFlag  = "reserved-memory"
	KubeReservedFlag    = "kube-reserved"
	SystemReservedFlag  = "system-reserved"
	KubeCgroupFlag      = "kube-reserved-cgroup"
	SystemCgroupFlag    = "system-reserved-cgroup"
	EvictionHardFlag    = "eviction-hard"
	FeatureGatesFlag    = "feature-gates"
	MaxPodsFlag         = "max-pods"
	PodsPerCoreFlag     = "pods-per-core"
)

// Config is the kubelet's main configuration file, or its drop-in directory.
type Config struct {
	// Path is empty if the relay was given none.
	Path string `json:"path"`
	// Files are in the order that the kubelet applies them in. There are none if Path does not exist.
	Files []File `json:"files"`
	// Modified is the latest change to one of the files or, for drop-ins, to a directory.
	Modified time.Time `json:"modified"`
	// Problem says why the files could not be read, if they could not.
	Problem string `json:"problem"`
}

// File is a configuration file, unparsed.
type File struct {
	Path    string `json:"path"`
	Content []byte `json:"content"`
}

// ReadKubelet returns what the relay last wrote into dir.
func ReadKubelet(dir string) (Kubelet, error) {
	var kubelet Kubelet
	content, err := os.ReadFile(filepath.Join(dir, KubeletFile))
	if err == nil {
		err = json.Unmarshal(content, &kubelet)
	}
	if err != nil {
		return Kubelet{}, fmt.Errorf("the relay has not passed on the kubelet's configuration: %w", err)
	}
	return kubelet, nil
}
