package admission

import (
	"fmt"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// The releases that a kubelet of unknown version may be.
const (
	oldestKubelet node.KubeletVersion = 30
	newestKubelet node.KubeletVersion = 37
)

// change is a rule that came with some release.
type change struct {
	since node.KubeletVersion
	// dependsOn is shown where the version is not known and makes a difference.
	dependsOn string
}

func newChange(since node.KubeletVersion, what string) change {
	return change{since, fmt.Sprintf("the kubelet's version, which is not known: from %s %s", since, what)}
}

// These are all the differences between the releases that bear on admission.
var (
	checksMemoryGroups    = newChange(32, "it refuses memory on zones that belong to another group")
	cachesOddRequests     = newChange(34, "it also puts an odd number of CPUs into one uncore cache")
	skipsPodLevel         = newChange(node.PodLevelSkippedSince, "it pins no CPUs or memory for a pod with pod-level resources")
	alignsAllHugePages    = newChange(35, "it also aligns hugepages that only init containers or sidecars request")
	passesNamesOfDRA      = newChange(35, "it passes a resource that its Node lists at zero, if DRA serves it")
	hintsOnDeviceZones    = newChange(36, "a device's hints cover only the zones that have such devices")
	distributesBySocket   = newChange(36, "it may distribute CPUs by socket")
	keepsHeldCores        = newChange(37, "it does not apply full-pcpus-only to the CPUs that a container holds already")
	distributesOverChosen = newChange(37, "it distributes CPUs over all zones that the topology manager chose")
)

// has tells whether the kubelet has a change. If its version is not known, the search makes an attempt for each answer.
func (a *attempt) has(c change) bool {
	if a.oldest < c.since && c.since <= a.newest {
		if oneOf(a.search, c.dependsOn, false, true) {
			a.oldest = c.since
		} else {
			a.newest = c.since - 1
		}
	}
	return a.oldest >= c.since
}
