package placement

import (
	"slices"
	"time"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/nrt"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/backoff"
)

const (
	// ReservationLife is how long an allowed binding may take to be stored. It can fail without the gate's hearing of it,
	// and other webhooks have this long by default.
	ReservationLife = 10 * time.Second
	// turnLength is how long a reservation keeps the whole node waiting. After that it keeps only its pod's room, so
	// that a binding which failed, or a request that was made up, holds up nobody for long.
	turnLength = time.Second
)

// turn is who is on the way to a node's zones: bound or about to be, and not yet admitted.
type turn struct {
	onTheirWay []*cluster.Pod
	// isTaken tells that the next pod has to wait. Once all of those pods are overdue, it need only leave them room.
	isTaken   bool
	changesAt time.Time
}

// turn leaves out the pod that asks.
func (n Node) turn(pod *cluster.Pod) turn {
	var t turn
	isBefore := func(end time.Time) bool {
		if n.Now.Before(end) {
			t.changesAt = backoff.Earliest(t.changesAt, end)
		}
		return n.Now.Before(end)
	}
	for _, bound := range n.Lag().Unaccounted {
		if !bound.HasStarted() && !bound.Is(pod) {
			t.onTheirWay = append(t.onTheirWay, bound)
			t.isTaken = isBefore(bound.SeenAt.Add(n.Patience)) || t.isTaken
		}
	}
	open := 0
	for i, reservation := range n.Reservations.Bindings {
		reserved := n.ReservedPods[i]
		if n.isOpen(i) && !reserved.Is(pod) && isBefore(reservation.SeenAt.Add(ReservationLife)) {
			open++
			t.onTheirWay = append(t.onTheirWay, reserved)
			t.isTaken = isBefore(reservation.SeenAt.Add(turnLength)) || t.isTaken
		}
	}
	// The bound is for an annotation that was restored into another cluster, whose versions may never get that far.
	missesPods := n.MissesPods && isBefore(n.Reservations.ChangedAt.Add(n.Patience))
	t.isTaken = t.isTaken || missesPods || open >= nrt.MaxReservations
	return t
}

// isOpen tells whether the cache shows the pod of a reservation as still waiting, and the object does not have it.
func (n Node) isOpen(reservation int) bool {
	pod := n.ReservedPods[reservation]
	return pod != nil && pod.NodeName == "" && !n.hasAdmitted(reservation)
}

func (n Node) hasAdmitted(reservation int) bool {
	return n.Object.HasAdmitted(n.Reservations.Bindings[reservation].UID)
}

// Unverified returns the reservations that Bind has passed over on the cache's word alone: their pods are missing from
// it, or they have run out. If the watch of Pods lags, such a pod may be bound. The gate asks the API server before it
// lets another pod go.
func (n Node) Unverified(pod *cluster.Pod) (unverified []cluster.Reservation) {
	for i, reservation := range n.Reservations.Bindings {
		isMissing := n.ReservedPods[i] == nil && !n.hasAdmitted(i)
		hasRunOut := n.isOpen(i) && n.Now.Sub(reservation.SeenAt) >= ReservationLife
		if reservation.UID != pod.Metadata.UID && (isMissing || hasRunOut) {
			unverified = append(unverified, reservation)
		}
	}
	return unverified
}

// HasReserved tells whether the pod has its turn already, as when the extender's own binding meets the webhook.
// Both clocks must agree that enough of the reservation's life is left.
func (n Node) HasReserved(pod *cluster.Pod) bool {
	return slices.ContainsFunc(n.Reservations.Bindings, func(r cluster.Reservation) bool {
		return r.UID == pod.Metadata.UID && n.Now.Sub(backoff.Earliest(r.SeenAt, r.At)) < ReservationLife/2
	})
}

// Reserve returns the node's reservations with one for the pod, and without those that are over.
func (n Node) Reserve(pod *cluster.Pod) nrt.Reservations {
	var next nrt.Reservations
	for i, reservation := range n.Reservations.Bindings {
		if n.isOpen(i) && reservation.UID != pod.Metadata.UID && n.Now.Sub(reservation.SeenAt) < ReservationLife {
			next.Bindings = append(next.Bindings, reservation.Reservation)
		}
	}
	next.Bindings = append(next.Bindings, n.reservationFor(pod))
	if urgent := n.next(); urgent != nil && !urgent.Is(pod) {
		next.Next = &n.Reservations.Next.Reservation
	}
	if len(n.Lag().Unaccounted) > 0 {
		next.PodsVersion = n.PodsVersion
	}
	return next
}

// Announce returns the node's reservations with the pod as the one that goes next.
func (n Node) Announce(pod *cluster.Pod) nrt.Reservations {
	next := n.Reservations.Stored()
	next.Next = new(n.reservationFor(pod))
	return next
}

// MayAnnounce is false if the pod that goes next is this one, or one that comes before it.
func (n Node) MayAnnounce(pod *cluster.Pod) bool {
	next := n.next()
	return n.Lag().HasObject() && (next == nil || cluster.ByPriority(pod, next) < 0)
}

func (n Node) reservationFor(pod *cluster.Pod) nrt.Reservation {
	return nrt.Reservation{PodName: pod.Name, UID: pod.Metadata.UID, At: n.Now.UTC()}
}
