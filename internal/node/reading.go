// Package node has the plain types that describe one node: its machine, its pods, and what they hold.
package node

import (
	"sort"
	"time"
)

// Reading is everything that one scan of the node found. Its slices and maps are shared, and never modified.
type Reading struct {
	At time.Time `json:"at"`
	// KubeletStarted is when the kubelet made its socket.
	KubeletStarted time.Time `json:"kubeletStarted"`
	// KubeletIsDown tells that nothing listens on that socket.
	KubeletIsDown bool    `json:"-"`
	Machine       Machine `json:"machine"`
	Policy        Policy  `json:"policy"`
	// WaitingPolicy is what the kubelet's files say now, if it has yet to be restarted for that.
	WaitingPolicy *Policy `json:"waitingPolicy,omitempty"`
	// KubeletVersion comes from the Node's status.
	KubeletVersion KubeletVersion `json:"kubeletVersion,omitempty"`
	// HasPodObjects is false where Pod objects cannot be read.
	HasPodObjects bool `json:"hasObjects"`
	// PodObjectsAreStale tells that their watch is down, so pods may have come and gone since.
	PodObjectsAreStale bool `json:"objectsAreStale,omitempty"`
	// PodObjects were taken before State, and State before Listed. PodObjects and Listed are in order of name.
	PodObjects  []Pod          `json:"objects"`
	Listed      []PodResources `json:"listed"`
	Allocatable Resources      `json:"allocatable"`
	State       State          `json:"state"`
	// NodeAllocatable is the Node's status.allocatable, which bounds the sum of all pods' requests.
	NodeAllocatable []Request `json:"nodeAllocatable,omitempty"`
	// SkippedList tells that the kubelet was not asked for its pods this time, so Listed is empty.
	SkippedList bool `json:"-"`
	// SkippedAllocatable tells that Allocatable is the reply to an earlier call.
	SkippedAllocatable bool `json:"-"`
}

// PodObject returns the Pod object of a name, or nil.
func (r *Reading) PodObject(name PodName) *Pod {
	i, found := sort.Find(len(r.PodObjects), func(i int) int { return name.Compare(r.PodObjects[i].Name) })
	if !found {
		return nil
	}
	return &r.PodObjects[i]
}

// TrustsPodObjects tells whether the Pod objects can be taken as current.
func (r *Reading) TrustsPodObjects() bool {
	return r.HasPodObjects && !r.PodObjectsAreStale
}
