package checkpoint

import (
	"errors"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

var errUnknownFormat = errors.New("unknown format")

// content is what one state file says. Nothing in it is modified once it is parsed.
type content struct {
	entries node.Entries
	policy  string

	unleakedCPUs []int
	memoryZones  []node.MemoryZone
	// registeredBytes is the length of the list of healthy devices, a cheap sign that they changed.
	registeredBytes int
}
