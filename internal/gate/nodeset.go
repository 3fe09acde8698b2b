package gate

import (
	"math/big"
	"math/bits"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
)

// nodeSet has one bit for each node, since thousands of pods can each wait for thousands of nodes.
// Once it is shared it is never modified.
type nodeSet struct{ bits *big.Int }

func (s *nodeSet) add(n *cluster.NodeInfo) {
	if s.bits == nil {
		s.bits = new(big.Int)
	}
	if n.Exists() {
		s.bits.SetBit(s.bits, n.Index, 1)
	}
}

func (s nodeSet) has(n *cluster.NodeInfo) bool {
	return s.bits != nil && n.Exists() && s.bits.Bit(n.Index) == 1
}

func anyNode(*cluster.NodeInfo) bool { return true }

func (s nodeSet) size() (count int) {
	if s.bits == nil {
		return 0
	}
	for _, word := range s.bits.Bits() {
		count += bits.OnesCount(uint(word))
	}
	return count
}
