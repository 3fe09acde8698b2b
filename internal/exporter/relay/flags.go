//go:build linux

package relay

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/relay/volume"
)

var passedFlags = []string{
	volume.ConfigFlag, volume.ConfigDirFlag, volume.TopologyPolicyFlag, volume.TopologyScopeFlag,
	volume.TopologyOptionsFlag, volume.CPUPolicyFlag, volume.CPUOptionsFlag, volume.MemoryPolicyFlag,
	volume.ReservedCPUsFlag, volume.ReservedMemoryFlag, volume.KubeReservedFlag, volume.SystemReservedFlag, volume.KubeCgroupFlag,
	volume.SystemCgroupFlag, volume.EvictionHardFlag, volume.FeatureGatesFlag, volume.MaxPodsFlag, volume.PodsPerCoreFlag,
}

// kubeletFlags finds the kubelet among the node's processes, and returns those of its flags that are passed on.
func (n nodeFiles) kubeletFlags(procDir string) ([]volume.Flag, error) {
	if procDir == "" {
		return nil, errors.New("the relay was not given the node's /proc")
	}
	processes, err := os.ReadDir(n.mounted(procDir))
	if err != nil {
		return nil, fmt.Errorf("list the node's processes: %w", err)
	}
	var found [][]volume.Flag
	for _, process := range processes {
		if args := kubeletArgs(filepath.Join(n.mounted(procDir), process.Name())); len(args) > 0 {
			found = append(found, pickFlags(args[1:]))
		}
	}
	// A child of the kubelet looks like its parent until it starts its own program.
	found = slices.CompactFunc(found, slices.Equal)
	switch len(found) {
	case 0:
		return nil, errors.New("the node has no process named kubelet")
	case 1:
		return found[0], nil
	}
	return nil, errors.New("the node has several processes named kubelet, with different flags")
}

// kubeletArgs returns the command line of a process if it is the node's kubelet. Any pod can give a process that
// name, so it must also run as root and in the node's own PID namespace.
func kubeletArgs(dir string) []string {
	// A process that has ended reads as empty.
	read := func(name string) string {
		content, _ := os.ReadFile(filepath.Join(dir, name))
		return string(content)
	}
	if read("comm") != "kubelet\n" {
		return nil
	}
	status := strings.Split(read("status"), "\n")
	isRoot := slices.Contains(status, "Uid:\t0\t0\t0\t0")
	// NSpid has one id for each namespace that the process is in.
	onNode := slices.Contains(status, "NSpid:\t"+filepath.Base(dir))
	line, complete := strings.CutSuffix(read("cmdline"), "\x00")
	if !isRoot || !onNode || !complete {
		return nil
	}
	return strings.Split(line, "\x00")
}

// pickFlags reads a command line as the kubelet does: a value follows an equals sign or is the next argument, and an
// underscore in a name counts as a dash.
func pickFlags(args []string) []volume.Flag {
	var flags []volume.Flag
	for i := 0; i < len(args); i++ {
		name, value, hasValue := strings.Cut(args[i], "=")
		name, isFlag := strings.CutPrefix(name, "--")
		name = strings.ReplaceAll(name, "_", "-")
		if !isFlag || !slices.Contains(passedFlags, name) {
			continue
		}
		if !hasValue && i+1 < len(args) {
			i++
			value = args[i]
		}
		flags = append(flags, volume.Flag{Name: name, Value: value})
	}
	return flags
}
