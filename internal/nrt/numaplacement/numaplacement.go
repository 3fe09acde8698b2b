// Package numaplacement encodes which zone each exclusive container is on, in the format that the preemption of
// scheduler-plugins reads. Start with Encode.
package numaplacement

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// The names of the object's attribute and of the zones'.
const (
	MetadataAttribute = "topology.node.k8s.io/numaplacement-metadata"
	VectorAttribute   = "topology.node.k8s.io/numaplacement-vector"
)

// alphabet is printable ASCII without the characters that JSON escapes.
// The first finalSymbols of it end a number, and the rest are leading digits.
const (
	alphabet     = "!#$%'()*+,-./0123456789:;=?@ABCDEFGHIJKLMNOPQRSTUVWXYZ[]^_`abcdefghijklmnopqrstuvwxyz{|}~"
	finalSymbols = 64
	leadingBase  = len(alphabet) - finalSymbols
)

// Anywhere is the zone of a finished pod's container. The scheduler still counts it, so it must be on some zone.
const Anywhere = -1

// Container is one exclusive container.
type Container struct {
	Pod  node.PodName
	Name string
	Zone int
}

// Attributes are the values to publish.
type Attributes struct {
	Metadata string
	// Vectors is indexed by zone. The busiest zone's is empty, since it has every container that no other has.
	Vectors []string
}

// Encode describes containers on a node whose zones are numbered from 0 to zones-1.
func Encode(containers []Container, zones int) Attributes {
	type entry struct {
		hash uint64
		zone int
	}
	entries, counts := make([]entry, len(containers)), make([]int, zones)
	for i, c := range containers {
		entries[i] = entry{xxhash.Sum64String(c.Pod.Namespace + "\x00" + c.Pod.Name + "\x00" + c.Name), c.Zone}
		if c.Zone != Anywhere {
			counts[c.Zone]++
		}
	}
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Compare(a.hash, b.hash) })
	busiest := slices.Index(counts, slices.Max(counts))

	vectors, previous := make([][]byte, zones), make([]int, zones)
	for index, e := range entries {
		if e.zone != Anywhere && e.zone != busiest {
			vectors[e.zone] = appendNumber(vectors[e.zone], index-previous[e.zone])
			previous[e.zone] = index
		}
	}
	encoded := Attributes{Metadata: fmt.Sprintf("npv0v001::ve=leb89::cc=%d::nn=%d::bn=%d", len(containers), zones, busiest)}
	for _, vector := range vectors {
		encoded.Vectors = append(encoded.Vectors, string(vector))
	}
	return encoded
}

func appendNumber(out []byte, n int) []byte {
	if n >= finalSymbols {
		out = appendLeading(out, (n-finalSymbols)/finalSymbols)
	}
	return append(out, alphabet[n%finalSymbols])
}

func appendLeading(out []byte, n int) []byte {
	if n >= leadingBase {
		out = appendLeading(out, n/leadingBase)
	}
	return append(out, alphabet[finalSymbols+n%leadingBase])
}
