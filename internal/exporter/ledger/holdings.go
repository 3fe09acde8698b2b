package ledger

import (
	"slices"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// holdingsOf joins what List shows of a pod, which may be nil, with its entries in the state files.
// An init container's CPUs and devices overlap the app's, which is harmless since both count by id.
// Its memory entry is only what it holds beyond the app's.
func holdingsOf(listed *node.PodResources, entries []node.ContainerResources) []node.Holding {
	var holdings []node.Holding
	add := func(h node.Holding) {
		if !h.Empty() {
			holdings = append(holdings, h)
		}
	}
	if listed == nil {
		listed = new(node.PodResources)
	}
	add(node.Holding{Resources: join(listed.Shared, node.HeldBy(entries, "")), Hidden: listed.Shared.Empty()})
	for _, c := range listed.Containers {
		add(node.Holding{Container: c.Name, Resources: join(c.Resources, node.HeldBy(entries, c.Name)), Hidden: c.Empty()})
	}
	for _, entry := range entries {
		if _, isListed := node.IndexOfContainer(listed.Containers, entry.Name); entry.Name != "" && !isListed {
			add(node.Holding{Container: entry.Name, Resources: entry.Resources, Hidden: true})
		}
	}
	return holdings
}

// join merges one container's resources from List and from the state files. It takes the CPUs and devices of both, since
// either may be the newer. Memory has no ids to merge by, so List's counts if there is any.
func join(listed, entry node.Resources) node.Resources {
	joined := listed.OrElse(entry)
	if len(entry.CPUs) > 0 && !slices.Equal(joined.CPUs, entry.CPUs) {
		joined.CPUs = slices.Compact(slices.Sorted(slices.Values(slices.Concat(listed.CPUs, entry.CPUs))))
	}
	joined.Devices = listed.Devices.Union(entry.Devices)
	return joined
}

// withGapsFilled returns the newer of two views of a pod, which may be nil, plus what only the older one shows.
func withGapsFilled(newer, older *node.PodResources) *node.PodResources {
	if newer == nil {
		return older
	}
	if older == nil {
		return newer
	}
	filled := &node.PodResources{Name: newer.Name, Shared: newer.Shared.OrElse(older.Shared), Containers: newer.Containers}
	for _, c := range older.Containers {
		filled.Containers = fillGaps(filled.Containers, c)
	}
	return filled
}

// withRemembered returns a pod's entries in the state files, plus what only earlier versions of the files showed. Memory
// is the exception, since the memory manager takes back an init container's: if the files show any, that is all of it.
func withRemembered(entries, remembered []node.ContainerResources) []node.ContainerResources {
	showsMemory := slices.ContainsFunc(entries, func(c node.ContainerResources) bool { return len(c.Memory) > 0 })
	for _, c := range remembered {
		if showsMemory {
			c.Memory = nil
		}
		entries = fillGaps(entries, c)
	}
	return entries
}

// fillGaps adds the kinds of resources that only an older view of a container has. It does not modify newer.
func fillGaps(newer []node.ContainerResources, older node.ContainerResources) []node.ContainerResources {
	i, found := node.IndexOfContainer(newer, older.Name)
	if !found {
		if older.Empty() {
			return newer
		}
		return slices.Insert(slices.Clip(newer), i, older)
	}
	filled := newer[i].OrElse(older.Resources)
	if filled.Kinds() > newer[i].Kinds() {
		newer = slices.Clone(newer)
		newer[i].Resources = filled
	}
	return newer
}
