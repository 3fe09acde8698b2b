package nrt

import (
	"encoding/json"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// ReservationsAnnotation holds a node's Reservations, as JSON. The gates write it, and exporters leave it alone.
const ReservationsAnnotation = "resource-topology-exporter/reservations"

// MaxReservations bounds the bindings to one node that can be allowed and not yet visible.
const MaxReservations = 16

// Reservations is how any number of gates take turns on one node. A gate writes it on condition that the object is
// still the version that it judged by, so of two gates that want the same zone only one succeeds.
type Reservations struct {
	// Bindings has the bindings that a gate has allowed, and that it had not yet seen in the Pods.
	Bindings []Reservation `json:"bindings,omitempty"`
	// Next is an urgent pod that a gate is holding, or is about to preempt for. Other gates leave it its room.
	Next *Reservation `json:"next,omitempty"`
	// PodsVersion is set while the object leaves out some of the node's pods. A gate must have seen the Pods up to this
	// resourceVersion before it judges the node, or it would miss those pods.
	PodsVersion string `json:"podsVersion,omitempty"`
}

// Reservation names one pod.
type Reservation struct {
	node.PodName
	UID types.UID `json:"uid"`
	// At is by the clock of the gate that wrote it.
	At time.Time `json:"at"`
}

// Equal tells a reservation from a later one for the same pod.
func (r Reservation) Equal(other Reservation) bool {
	return r.UID == other.UID && r.At.Equal(other.At)
}

// Encode returns the annotation's value.
func (r Reservations) Encode() string {
	encoded, _ := json.Marshal(r) // Strings and times always encode.
	return string(encoded)
}

// DecodeReservations takes a value that no gate would write as no reservations. The next gate then overwrites it.
func DecodeReservations(value string) Reservations {
	var r Reservations
	if err := json.Unmarshal([]byte(value), &r); err != nil || len(r.Bindings) > MaxReservations {
		return Reservations{}
	}
	return r
}
