// Package sysfs reads a machine's NUMA zones, with their CPUs, memory and hugepages. Start at Read.
package sysfs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/cpulist"
)

const (
	// localDistance is what the kernel reports from a zone to itself.
	localDistance = 10
)

// Read returns the machine whose sysfs is mounted at root.
func Read(root string) (node.Machine, error) {
	zones, err := readZones(root)
	if err != nil {
		return node.Machine{}, fmt.Errorf("read sysfs: %w", err)
	}
	kinds, err := readCoreKinds(root)
	if err != nil {
		return node.Machine{}, fmt.Errorf("read sysfs: %w", err)
	}
	return node.Machine{Zones: zones, CoreKinds: kinds}, nil
}

func readZones(root string) ([]node.Zone, error) {
	nodes := filepath.Join(root, "devices/system/node")
	ids, err := zoneIDs(nodes)
	if err != nil {
		return nil, err
	}
	online, err := parseFile(filepath.Join(root, "devices/system/cpu/online"), cpulist.Parse)
	if len(ids) == 0 && err == nil {
		return readWithoutNUMA(root, online)
	}
	// A trimmed copy of sysfs may hold the zones alone.
	if err != nil && (len(ids) == 0 || !errors.Is(err, fs.ErrNotExist)) {
		return nil, err
	}
	zones := make([]node.Zone, len(ids))
	cpus := 0
	for i, id := range ids {
		zones[i], err = readZone(filepath.Join(nodes, "node"+strconv.Itoa(id)), online)
		if err != nil {
			return nil, err
		}
		zones[i].ID = id
		if got := len(zones[i].Distances); got != len(ids) {
			return nil, fmt.Errorf("node%d/distance has %d columns for %d zones", id, got, len(ids))
		}
		cpus += len(zones[i].CPUs)
		if cpus > cpulist.MaxID+1 {
			return nil, fmt.Errorf("the zones list more than the limit of %d CPUs", cpulist.MaxID+1)
		}
	}
	return zones, nil
}

func zoneIDs(nodes string) ([]int, error) {
	entries, err := entriesIfAny(nodes)
	var ids []int
	for _, entry := range entries {
		digits, isNode := strings.CutPrefix(entry.Name(), "node")
		if id, notNumber := strconv.ParseUint(digits, 10, 64); isNode && notNumber == nil {
			if id > node.MaxZoneID {
				return nil, fmt.Errorf("%s is past the limit of zone id %d", entry.Name(), node.MaxZoneID)
			}
			ids = append(ids, int(id))
		}
	}
	slices.Sort(ids)
	return ids, err
}

func readZone(dir string, online []int) (zone node.Zone, err error) {
	zone.CPUs, err = parseFile(filepath.Join(dir, "cpulist"), cpulist.Parse)
	if err != nil {
		return zone, err
	}
	// Some kernels leave offline CPUs in a zone's list.
	zone.CPUs = slices.DeleteFunc(zone.CPUs, func(cpu int) bool {
		_, isOnline := slices.BinarySearch(online, cpu)
		return online != nil && !isOnline
	})
	zone.MemoryBytes, err = parseFile(filepath.Join(dir, "meminfo"), parseMemTotal)
	if err != nil {
		return zone, err
	}
	zone.Distances, err = parseFile(filepath.Join(dir, "distance"), parseDistances)
	if err != nil {
		return zone, err
	}
	zone.HugePages, err = readHugePages(filepath.Join(dir, "hugepages"))
	return zone, err
}

func readWithoutNUMA(root string, online []int) ([]node.Zone, error) {
	// Such a kernel's sysfs has no MemTotal. A container's procfs shows the host's.
	memory, err := parseFile("/proc/meminfo", parseMemTotal)
	if err != nil {
		return nil, err
	}
	pages, err := readHugePages(filepath.Join(root, "kernel/mm/hugepages"))
	return []node.Zone{{CPUs: online, MemoryBytes: memory, HugePages: pages, Distances: []int64{localDistance}}}, err
}

// readHugePages reads dir/hugepages-<size>kB/nr_hugepages.
func readHugePages(dir string) ([]node.HugePages, error) {
	entries, err := entriesIfAny(dir)
	var pools []node.HugePages
	for _, entry := range entries {
		size, isPool := strings.CutPrefix(entry.Name(), "hugepages-")
		if !isPool {
			continue
		}
		pageBytes, err := parseAmount(strings.TrimSuffix(size, "kB"), 1024)
		if err != nil || pageBytes == 0 {
			return nil, fmt.Errorf("%s does not name a page size", filepath.Join(dir, entry.Name()))
		}
		total, err := parseFile(filepath.Join(dir, entry.Name(), "nr_hugepages"), func(count string) (int64, error) {
			return parseAmount(count, pageBytes)
		})
		if err != nil {
			return nil, err
		}
		if total > 0 {
			pools = append(pools, node.HugePages{PageBytes: pageBytes, Count: total / pageBytes})
		}
	}
	return pools, err
}

// readCoreKinds reads devices/cpu_*/cpus.
func readCoreKinds(root string) ([]node.CoreKind, error) {
	entries, err := entriesIfAny(filepath.Join(root, "devices"))
	var kinds []node.CoreKind
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), "cpu_") {
			continue
		}
		cpus, err := parseFile(filepath.Join(root, "devices", entry.Name(), "cpus"), cpulist.Parse)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		if len(cpus) > 0 {
			kinds = append(kinds, node.CoreKind{Name: entry.Name(), CPUs: cpus})
		}
	}
	return kinds, err
}

func entriesIfAny(dir string) ([]fs.DirEntry, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return entries, err
}
