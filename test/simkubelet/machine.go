package simkubelet

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/cpuset"
)

// Sizes of memory, in bytes.
const (
	Mi = int64(1) << 20
	Gi = int64(1) << 30
)

// Hugepages is the one size of huge pages that a simulated machine has.
const Hugepages = corev1.ResourceName("hugepages-2Mi")

// Machine is a list of NUMA zones in ascending id.
type Machine []Zone

// Zone is one NUMA node. Memory includes ReservedMemory and HugepageBytes, as MemTotal does.
type Zone struct {
	ID                                    int
	CPUs, ReservedCPUs                    cpuset.CPUSet
	Memory, ReservedMemory, HugepageBytes int64
}

// SmallMachine has CPUs 0-3 and 4-7 with CPU 0 reserved, and in each zone 8Gi of memory and 512Mi of huge pages to allocate.
func SmallMachine() Machine { return UniformMachine(2, 4, 8*Gi) }

// UniformMachine has equal zones with consecutive CPUs. CPU 0 is reserved.
func UniformMachine(zones, cpusPerZone int, allocatableMemoryPerZone int64) Machine {
	machine := make(Machine, zones)
	for id := range machine {
		cpus := make([]int, cpusPerZone)
		for i := range cpus {
			cpus[i] = id*cpusPerZone + i
		}
		machine[id] = Zone{
			ID: id, CPUs: cpuset.New(cpus...), Memory: allocatableMemoryPerZone + Gi, ReservedMemory: 512 * Mi,
			HugepageBytes: 512 * Mi,
		}
	}
	machine[0].ReservedCPUs = cpuset.New(0)
	return machine
}

func (z Zone) allocatableCPUs() []int { return z.CPUs.Difference(z.ReservedCPUs).List() }

func (z Zone) allocatableMemory() map[corev1.ResourceName]int64 {
	memory := map[corev1.ResourceName]int64{corev1.ResourceMemory: z.Memory - z.ReservedMemory - z.HugepageBytes}
	if z.HugepageBytes > 0 {
		memory[Hugepages] = z.HugepageBytes
	}
	return memory
}

func (m Machine) ids() []int {
	ids := make([]int, len(m))
	for i, zone := range m {
		ids[i] = zone.ID
	}
	return ids
}

// WriteSysfs writes the part of /sys that describes the machine. CPUs 0 and 1 are siblings, as are 2 and 3 and so on.
// A zone without huge pages has no directory for them.
func (m Machine) WriteSysfs(root string) error {
	files := map[string]string{}
	allCPUs := cpuset.New()
	for _, zone := range m {
		allCPUs = allCPUs.Union(zone.CPUs)
		distances := make([]string, len(m))
		for i, other := range m {
			distances[i] = "21"
			if other.ID == zone.ID {
				distances[i] = "10"
			}
		}
		for _, cpu := range zone.CPUs.List() {
			topology := fmt.Sprintf("cpu/cpu%d/topology/", cpu)
			files[topology+"thread_siblings_list"] = zone.CPUs.Intersection(cpuset.New(cpu, cpu^1)).String()
			files[topology+"physical_package_id"] = fmt.Sprint(zone.ID)
			// Other exporters find a zone's CPUs this way.
			files[fmt.Sprintf("node/node%d/cpu%d/topology/core_id", zone.ID, cpu)] = fmt.Sprint(cpu / 2)
		}
		dir := fmt.Sprintf("node/node%d/", zone.ID)
		files[dir+"cpulist"] = zone.CPUs.String()
		files[dir+"distance"] = strings.Join(distances, " ")
		files[dir+"meminfo"] = fmt.Sprintf("Node %[1]d MemTotal: %14[2]d kB\nNode %[1]d MemFree: %15[2]d kB", zone.ID, zone.Memory/1024)
		if zone.HugepageBytes > 0 {
			pool, pages := dir+"hugepages/hugepages-2048kB/", fmt.Sprint(zone.HugepageBytes/(2*Mi))
			files[pool+"nr_hugepages"], files[pool+"free_hugepages"], files[pool+"surplus_hugepages"] = pages, pages, "0"
		}
	}
	files["cpu/online"] = allCPUs.String()
	files["node/online"] = cpuset.New(m.ids()...).String()
	for name, content := range files {
		path := filepath.Join(root, "devices", "system", name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := replaceFile(path, []byte(content+"\n")); err != nil {
			return err
		}
	}
	return nil
}
