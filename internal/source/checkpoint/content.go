package checkpoint

import (
	"encoding/json"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

var errUnknownFormat = errors.New("unknown format")

// content is what one state file says. Nothing in it is modified once it is parsed.
type content struct {
	// entries has each pod's containers in order of name, and podLevel what is allocated to a pod as a whole.
	entries  map[types.UID][]node.ContainerResources
	podLevel map[types.UID]node.Resources
	policy   string

	unleakedCPUs []int
	memoryZones  []node.MemoryZone
	// registeredBytes is the length of the list of healthy devices, a cheap sign that they changed.
	registeredBytes int

	// The kubelet rewrites a whole file for one pod, whose numbers wait for the parsing. So the next version takes
	// over each part whose JSON is the same: from texts and entries for a manager, from deviceLists for devices.
	texts       map[types.UID]json.RawMessage
	deviceLists map[deviceList][]node.Device
}

// withContainer adds a container unless the list has it, and points to what it holds.
func withContainer(sorted []node.ContainerResources, name string) ([]node.ContainerResources, *node.Resources) {
	i, found := node.IndexOfContainer(sorted, name)
	if !found {
		sorted = slices.Insert(sorted, i, node.ContainerResources{Name: name})
	}
	return sorted, &sorted[i].Resources
}
