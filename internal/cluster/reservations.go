package cluster

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/nrt"
)

// Reservations is the gates' annotation on a node's object.
type Reservations struct {
	Bindings []Reservation
	Next     *Reservation
	// PodsVersion is how far a gate must have seen the Pods. ChangedAt is when this process saw the annotation change.
	PodsVersion string
	ChangedAt   time.Time

	encoded string
}

// Reservation is one pod in that annotation.
type Reservation struct {
	nrt.Reservation
	// SeenAt is when this process first saw it. A reservation ends by this clock, since the writer's may be off.
	SeenAt time.Time
}

// next returns the reservations after a change of the annotation. Those that stay keep their age.
func (r Reservations) next(encoded string) Reservations {
	if encoded == r.encoded {
		return r
	}
	decoded := nrt.DecodeReservations(encoded)
	next := Reservations{PodsVersion: decoded.PodsVersion, ChangedAt: time.Now(), encoded: encoded}
	for _, binding := range decoded.Bindings {
		reservation := Reservation{binding, next.ChangedAt}
		if i := slices.IndexFunc(r.Bindings, func(known Reservation) bool { return known.Equal(binding) }); i >= 0 {
			reservation = r.Bindings[i]
		}
		next.Bindings = append(next.Bindings, reservation)
	}
	switch {
	case decoded.Next == nil:
	case r.Next != nil && r.Next.Equal(*decoded.Next):
		next.Next = r.Next
	default:
		next.Next = &Reservation{*decoded.Next, next.ChangedAt}
	}
	return next
}

// Stored returns them as the annotation has them.
func (r Reservations) Stored() nrt.Reservations { return nrt.DecodeReservations(r.encoded) }

// NodeView is a node together with the pods that its reservations name, all as of one moment.
type NodeView struct {
	*NodeInfo
	// ReservedPods is parallel to Reservations.Bindings. An entry is nil if the cache lacks the pod, as is NextPod.
	ReservedPods []*Pod
	NextPod      *Pod
	// MissesPods tells that another gate has seen pods on the node that this cache has yet to hear of.
	MissesPods bool
}

// View returns an empty node for a name that the cache does not have.
func (c *Cluster) View(name string) NodeView {
	c.mutex.RLock()
	defer c.mutex.RUnlock()
	view := NodeView{NodeInfo: c.nodeInfo(name)}
	find := func(r Reservation) *Pod {
		if pod := c.pods[r.PodName]; pod != nil && pod.Metadata.UID == r.UID {
			return pod
		}
		return nil
	}
	for _, binding := range view.Reservations.Bindings {
		view.ReservedPods = append(view.ReservedPods, find(binding))
	}
	if next := view.Reservations.Next; next != nil {
		view.NextPod = find(*next)
	}
	view.MissesPods = isOlder(c.podsVersion, view.Reservations.PodsVersion)
	return view
}

// isOlder compares two resourceVersions of one resource. It is false if either is missing.
func isOlder(a, b string) bool {
	if a == "" || b == "" {
		return false
	}
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order < 0
}

func laterVersion(known, seen string) string {
	if isOlder(seen, known) {
		return known
	}
	return seen
}
