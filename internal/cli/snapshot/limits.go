package snapshot

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// MaxBytes is the size of the largest file.
const MaxBytes = 64 << 20

// The limits are far above any real node. They bound the memory and the time that a file from elsewhere can take.
const (
	maxValues        = 1_000_000
	maxPods          = 20_000
	maxContainers    = 256
	maxResources     = 256
	maxNameBytes     = 1024
	maxPatternChecks = 10_000_000
)

// checkSize comes before decoding, since three bytes of JSON can stand for a pod of some hundred.
func checkSize(content []byte) error {
	if bytes.Count(content, []byte(",")) >= maxValues {
		return fmt.Errorf("it has more than the limit of %d values", maxValues)
	}
	return nil
}

// holdings returns the containers of each pod in List, among the lost ones and in the state files.
func (s *Snapshot) holdings() [][]node.ContainerResources {
	all := slices.Collect(maps.Values(s.Reading.State.Pods))
	for _, pod := range slices.Concat(s.Reading.Listed, s.Verdict.Lost) {
		all = append(all, pod.Containers)
	}
	return all
}

// sizes gathers the extremes of a snapshot.
type sizes struct {
	containers, nameBytes, listLength int
	resources                         map[corev1.ResourceName]bool
}

func (z *sizes) addNames(names ...string) {
	for _, name := range names {
		z.nameBytes = max(z.nameBytes, len(name))
	}
}

func (z *sizes) addResources(names ...corev1.ResourceName) {
	for _, name := range names {
		z.resources[name] = true
		z.addNames(string(name))
	}
}

func (z *sizes) addHeld(held node.Resources) {
	for _, block := range held.Memory {
		z.addResources(block.Resource)
	}
	for _, pool := range held.Devices {
		z.addResources(pool.Resource)
		z.addNames(pool.IDs...)
	}
}

func (s *Snapshot) measure() sizes {
	r, z := s.Reading, sizes{resources: map[corev1.ResourceName]bool{}}
	z.addHeld(r.Allocatable)
	z.listLength = max(len(r.NodeAllocatable), len(r.Policy.CPUOptions), len(r.Policy.TopologyOptions))
	for _, device := range s.DRADevices {
		z.addResources(corev1.ResourceName(device.Driver))
		z.addNames(device.Pool, device.Name)
	}
	for _, zone := range r.Machine.Zones {
		z.listLength = max(z.listLength, len(zone.HugePages))
	}
	for _, pod := range r.Objects {
		z.containers = max(z.containers, len(pod.Containers))
		z.listLength = max(z.listLength, len(pod.ServedByDRA), len(pod.PodLevel), len(pod.Overhead))
		z.addNames(pod.Name.Namespace, pod.Name.Name)
		for _, container := range pod.Containers {
			z.listLength = max(z.listLength, len(container.Extended), len(container.HugePages))
			z.addNames(container.Name)
			for _, request := range container.Extended {
				z.addResources(request.Name)
			}
		}
	}
	for _, pod := range slices.Concat(r.Listed, s.Verdict.Lost) {
		z.listLength = max(z.listLength, len(pod.Shared.Memory))
		z.addNames(pod.Name.Namespace, pod.Name.Name)
		z.addHeld(pod.Shared)
	}
	for _, containers := range s.holdings() {
		z.containers = max(z.containers, len(containers))
		for _, container := range containers {
			z.listLength = max(z.listLength, len(container.Memory))
			z.addNames(container.Name)
			z.addHeld(container.Resources)
		}
	}
	for _, device := range s.Published {
		z.addResources(device.Resource)
	}
	z.addResources(s.NodeResources...)
	z.addResources(s.Settings.ExcludedResources...)
	return z
}

func (s *Snapshot) checkLimits() error {
	z := s.measure()
	pods := max(len(s.Reading.Objects), len(s.Reading.Listed), len(s.Verdict.Lost), len(s.Reading.State.Pods))
	for _, limit := range []struct {
		found, most int
		what        string
	}{
		{pods, maxPods, "pods"},
		{z.containers, maxContainers, "containers in a pod"},
		{max(len(z.resources), z.listLength), maxResources, "resources"},
		{z.nameBytes, maxNameBytes, "bytes in a name"},
		{pods * len(s.Settings.ExcludedPods), maxPatternChecks, "pairs of a pod and a podExclude pattern"},
	} {
		if limit.found > limit.most {
			return fmt.Errorf("it has more than the limit of %d %s", limit.most, limit.what)
		}
	}
	return nil
}
