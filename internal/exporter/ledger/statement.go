package ledger

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// OverdueAfter is how long a doubt or a leak may last before it is reported. Short ones are part of every pod's life.
const OverdueAfter = 15 * time.Second

// Statement is what the ledger knows after one reading.
type Statement struct {
	Reading *node.Reading
	// Pods has every Pod object, and every pod that holds something without one, in order of name.
	Pods []Pod
	// CanMatch is false while some pod may hold more than it is charged for.
	CanMatch bool
	// Incomplete is set until the kubelet has said enough to publish anything.
	Incomplete *Incomplete
	// KubeletIsRestarting lasts from a kubelet's end until its successor has said what it can give.
	KubeletIsRestarting bool

	// Allocatable is the kubelet's last complete reply.
	Allocatable                     node.Resources
	CPUManagerOff, MemoryManagerOff bool
	// DeviceNames are the names that zones list, even with no device. Zoneless are those that no zone may list.
	DeviceNames []node.ZoneDevice
	Zoneless    []corev1.ResourceName
	// LeakedCPUs are the allocatable CPUs that the CPU manager has lost track of, since LeakedSince.
	LeakedCPUs  []int
	LeakedSince time.Time

	FollowUp FollowUp
}

// FollowUp tells what the ledger needs of later readings.
type FollowUp struct {
	// AskSince is when the latest question arose that only the kubelet's API can answer, or zero if there is none.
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

// Pod is one pod and what it is charged for.
type Pod struct {
	// Name is empty for a pod that only the state files show.
	Name node.PodName
	// Object is nil for a pod that the API does not show, such as a static pod before its mirror exists.
	Object *node.Pod
	// Holdings is empty for a finished pod.
	Holdings   []Holding
	Doubt      Doubt
	DoubtSince time.Time
}

// Live tells whether the pod can hold anything.
func (p Pod) Live() bool {
	return p.Object == nil || !p.Object.Finished()
}

// IsOverdue tells whether the pod has been in doubt for long enough to report it.
func (p Pod) IsOverdue(now time.Time) bool {
	return p.Doubt != NoDoubt && now.Sub(p.DoubtSince) >= OverdueAfter
}

// Doubt is why the ledger is not sure what a pod holds.
type Doubt string

// The doubts. All but Lost keep the fingerprint from matching.
const (
	NoDoubt         Doubt = ""
	AwaitsAdmission Doubt = "awaits_admission"
	NeverListed     Doubt = "never_listed"
	NotInStateFiles Doubt = "not_in_state_files"
	Lost            Doubt = "lost"
)

// Explain says for people what is wrong, and what follows from it.
func (d Doubt) Explain() string {
	return map[Doubt]string{
		AwaitsAdmission: "it is bound, but the kubelet has not admitted it, so the fingerprint cannot match",
		NeverListed:     "it has started, but the kubelet does not list it, so the fingerprint cannot match",
		NotInStateFiles: "the kubelet's state files do not show what its init containers hold, so the fingerprint cannot match",
		Lost:            "the kubelet no longer lists what it held, which stays charged until the API shows its end",
	}[d]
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
