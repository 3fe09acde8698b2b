package ledger

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// Statement is what the ledger knows after one reading.
type Statement struct {
	Reading *node.Reading
	// Pods has every Pod object, and every pod that holds something without one, in order of name.
	Pods []node.ChargedPod
	// CanMatch is false while some pod may hold more than it is charged for.
	CanMatch bool
	// Incomplete is set until the kubelet has said enough to publish anything.
	Incomplete *Incomplete
	// KubeletIsRestarting lasts from a kubelet's end until its successor has said what it can give.
	KubeletIsRestarting bool

	// Allocatable is the kubelet's last complete reply.
	Allocatable                     node.Resources
	CPUManagerOff, MemoryManagerOff bool
	// DeviceNames are the device names that a plugin has served lately, by zone, even if they have no device now.
	// Zoneless are the names whose devices have no topology, which no zone may list.
	DeviceNames []node.ZoneDevice
	Zoneless    []corev1.ResourceName
	// LeakedCPUs are the allocatable CPUs that the CPU manager has lost track of, since LeakedSince.
	LeakedCPUs  []int
	LeakedSince time.Time

	FollowUp FollowUp
}

// FollowUp tells what the ledger needs of later readings.
type FollowUp struct {
	// AskSince is when the ledger last began to wait for something that only the kubelet's API can tell. It is zero if
	// the ledger waits for nothing.
	AskSince time.Time
	// Unsettled tells that something is in doubt which an event should settle. An occasional List covers a lost event.
	Unsettled bool
	// KubeletIsStarting tells that its allocatable reply may still change.
	KubeletIsStarting bool
	// ChangesAt is when time alone will change the statement, or zero.
	ChangesAt time.Time
}

func (f *FollowUp) ask(since time.Time) {
	if since.After(f.AskSince) {
		f.AskSince = since
	}
}

func (f *FollowUp) changesAt(at time.Time) {
	if f.ChangesAt.IsZero() || at.Before(f.ChangesAt) {
		f.ChangesAt = at
	}
}

// Reason classifies an incomplete reply.
type Reason string

// The reasons.
const (
	ManagerSilent   Reason = "manager_silent"
	KubeletStarting Reason = "kubelet_starting"
)

// Incomplete says why nothing can be published yet.
type Incomplete struct {
	Reason Reason `json:"reason"`
	Detail string `json:"detail"`
}

func (i *Incomplete) Error() string { return "the kubelet's reply is incomplete: " + i.Detail }
