package sysfs

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"

	"k8s.io/utils/cpuset"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/cpulist"
)

// ReadCores reads devices/system/cpu/cpu*/topology for the machine's CPUs. It is apart from Read because it opens
// four files for each core. It returns nothing for a copy of sysfs that lacks these files.
func ReadCores(root string, machine node.Machine) ([]node.Core, error) {
	online := cpuset.New()
	for _, zone := range machine.Zones {
		online = online.Union(cpuset.New(zone.CPUs...))
	}
	var cores []node.Core
	placed := map[int]bool{}
	for _, cpu := range online.List() {
		if placed[cpu] {
			continue
		}
		dir := filepath.Join(root, "devices/system/cpu", "cpu"+strconv.Itoa(cpu), "topology")
		siblings, siblingsErr := parseFile(filepath.Join(dir, "thread_siblings_list"), cpulist.Parse)
		socket, socketErr := parseFile(filepath.Join(dir, "physical_package_id"), strconv.Atoi)
		if errors.Is(siblingsErr, fs.ErrNotExist) {
			return nil, nil
		} else if siblingsErr != nil || socketErr != nil && !errors.Is(socketErr, fs.ErrNotExist) {
			return nil, fmt.Errorf("read sysfs: %w", cmp.Or(siblingsErr, socketErr))
		}
		core := node.Core{Socket: socket}
		for _, sibling := range append([]int{cpu}, siblings...) {
			if online.Contains(sibling) && !placed[sibling] {
				placed[sibling] = true
				core.CPUs = append(core.CPUs, sibling)
			}
		}
		core.Cache = new(uncoreCache(filepath.Join(dir, "../cache/index3"), machine, core))
		cores = append(cores, core)
	}
	return cores, nil
}

// uncoreCache returns the id of a core's level 3 cache. Like the kubelet, it takes the socket's id instead where the
// kernel shows no such cache, or where it is as large as the zone.
func uncoreCache(dir string, machine node.Machine, core node.Core) int {
	id, idErr := parseFile(filepath.Join(dir, "id"), strconv.Atoi)
	sharers, sharersErr := parseFile(filepath.Join(dir, "shared_cpu_list"), cpulist.Parse)
	fillsZone := func(zone node.Zone) bool {
		return slices.Contains(zone.CPUs, core.CPUs[0]) && len(zone.CPUs) == len(sharers)
	}
	if idErr != nil || sharersErr != nil || slices.ContainsFunc(machine.Zones, fillsZone) {
		return core.Socket
	}
	return id
}
