// Package node has the plain types that describe one node: its machine, its pods, and what they hold. Every program shares
// them, so it imports none of their code. Start at Reading, which is what the exporter reads on a node, and go on to
// Inventory, which is what the kubelet can give and who holds it.
package node

import (
	"sort"
	"strings"
	"time"
)

// Reading is everything that one scan of the node found. Its slices and maps are shared, and never modified.
type Reading struct {
	At time.Time `json:"at"`
	// KubeletStarted is when the kubelet created its podresources socket.
	KubeletStarted time.Time `json:"kubeletStarted"`
	// KubeletIsDown tells that nothing listens on that socket.
	KubeletIsDown bool    `json:"-"`
	Machine       Machine `json:"machine"`
	Policy        Policy  `json:"policy"`
	// WaitingPolicy is set if the kubelet's files now have another policy than the one it started with. It takes effect at
	// the kubelet's next start.
	WaitingPolicy *Policy `json:"waitingPolicy,omitempty"`
	// Config is what the kubelet's files and flags say now. Snapshots before format 3 do not have it.
	Config *KubeletConfig `json:"config,omitempty"`
	// ConfigEdit is nil unless those files were written after the kubelet started.
	ConfigEdit *ConfigEdit `json:"configEdit,omitempty"`
	// KubeletVersion comes from the Node's status.
	KubeletVersion KubeletVersion `json:"kubeletVersion,omitempty"`
	// BootID comes from the Node's status too. It changes at each reboot.
	BootID string `json:"-"`
	// HasPodObjects is false if the exporter has no API server, or may not list Pods.
	HasPodObjects bool `json:"hasObjects"`
	// PodObjectsAreStale tells that the watch of Pods is down, so pods may have come and gone unnoticed.
	PodObjectsAreStale bool `json:"objectsAreStale,omitempty"`
	// The sources are read in the order PodObjects, State, Listed, so each is at least as new as the one before it.
	// PodObjects and Listed are sorted by name.
	PodObjects  []Pod          `json:"objects"`
	Listed      []PodResources `json:"listed"`
	Allocatable Resources      `json:"allocatable"`
	State       State          `json:"state"`
	// NodeAllocatable is the Node's status.allocatable, which bounds the sum of all pods' requests.
	NodeAllocatable []Request `json:"nodeAllocatable,omitempty"`
	// UnmatchedPods have a nodeSelector or a required node affinity that the Node's labels no longer match. The kubelet
	// rejects them at its next start. Only a snapshot has this; the daemon does not keep labels.
	UnmatchedPods []PodName `json:"unmatchedPods,omitempty"`
	// SkippedList tells that the kubelet was not asked for its pods this time, so Listed is empty.
	SkippedList bool `json:"-"`
	// SkippedAllocatable tells that the kubelet was not asked what is allocatable this time, so Allocatable is an earlier
	// reply.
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

// AsksConfigz tells whether the policy comes from the running kubelet's /configz, and not from its files.
func (r *Reading) AsksConfigz() bool { return strings.Contains(r.Policy.Source, "https://") }

// TrustsPodObjects tells whether the Pod objects can be taken as current.
func (r *Reading) TrustsPodObjects() bool {
	return r.HasPodObjects && !r.PodObjectsAreStale
}
