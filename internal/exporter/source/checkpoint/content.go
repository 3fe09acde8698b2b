package checkpoint

import (
	"errors"

	"k8s.io/apimachinery/pkg/types"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

var errUnknownFormat = errors.New("unknown format")

// content is what one state file says. Nothing in it is modified once it is parsed.
type content struct {
	entries []entry
	policy  string

	unleakedCPUs []int
	memoryZones  []node.MemoryZone
	// registeredBytes is the length of the JSON list of healthy devices. A change in it shows that a plugin's devices have
	// changed, without the cost of decoding that list.
	registeredBytes int
}

// entry is one manager's part of what a container holds. A pod-level allocation has no container.
type entry struct {
	pod       types.UID
	container string
	node.Resources
}
