package node

import "time"

// OverdueAfter is how long a doubt or a leak may last before it is reported. Short ones are part of every pod's life.
const OverdueAfter = 15 * time.Second

// ChargedPod is one pod and what it is charged for.
type ChargedPod struct {
	// Name is empty for a pod that only the state files show.
	Name PodName
	// Object is nil for a pod that the API does not show, such as a static pod before its mirror exists.
	Object *Pod
	// Holdings is empty for a finished pod.
	Holdings   []Holding
	Doubt      Doubt
	DoubtSince time.Time
}

// Live tells whether the pod can hold anything.
func (p ChargedPod) Live() bool {
	return p.Object == nil || !p.Object.Finished()
}

// IsOverdue tells whether the pod has been in doubt for long enough to report it.
func (p ChargedPod) IsOverdue(now time.Time) bool {
	return p.Doubt != NoDoubt && now.Sub(p.DoubtSince) >= OverdueAfter
}

// Doubt is why the exporter is not sure what a pod holds.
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
		NotInStateFiles: "the kubelet's state files do not show all that it holds, so the fingerprint cannot match",
		Lost:            "the kubelet no longer lists what it held, which stays charged until the API shows its end",
	}[d]
}

// Holding is what one container holds, or the pod itself if Container is empty.
type Holding struct {
	Container string
	// Hidden tells that the kubelet's List does not show it, and only the state files do, as for a plain init container.
	Hidden bool
	Resources
}
