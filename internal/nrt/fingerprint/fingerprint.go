// Package fingerprint picks and hashes a node's pods as scheduler-plugins does. That scheduler takes a node's published
// numbers only if its own hash equals the object's. Start with Rule.Omits.
package fingerprint

import (
	"slices"

	"github.com/k8stopologyawareschedwg/podfingerprint"
	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/choice"
)

// Method is the class of pods that a fingerprint covers. The scheduler reads it from the object.
type Method string

// The methods.
const (
	All       Method = podfingerprint.MethodAll
	Exclusive Method = podfingerprint.MethodWithExclusiveResources
)

// Set stores a valid method.
func (m *Method) Set(text string) error { return choice.Set(m, text, All, Exclusive) }

// InformerMode is the scheduler's cache.informerMode, which decides the phases that it sees.
type InformerMode string

// The informer modes.
const (
	Dedicated InformerMode = "Dedicated"
	Shared    InformerMode = "Shared"
)

// Set stores a valid mode.
func (m *InformerMode) Set(text string) error { return choice.Set(m, text, Dedicated, Shared) }

// Generation is the scheduler's release line, which decides what it calls exclusive.
type Generation string

// The generations: scheduler-plugins through v0.35, and its master branch since July 2026.
const (
	V035   Generation = "v0.35"
	Master Generation = "master"
)

// Set stores a valid generation.
func (g *Generation) Set(text string) error { return choice.Set(g, text, V035, Master) }

// Rule is the scheduler's way to pick pods.
type Rule struct {
	Method       Method       `json:"method"`
	InformerMode InformerMode `json:"informerMode"`
	Generation   Generation   `json:"generation"`
}

// Omission is why a pod is not hashed. It is empty for a pod that is.
type Omission string

// The reasons.
const (
	Hashed       Omission = ""
	Pending      Omission = "it is Pending"
	NotRunning   Omission = "a scheduler in Shared mode sees Running pods only"
	NotExclusive Omission = "it requests nothing exclusive"
	NoObject     Omission = "it has no Pod object"
	NothingHeld  Omission = "it holds nothing on a zone"
	Excluded     Omission = "the settings exclude it"
)

// Offered tells whether some zone lists a resource.
type Offered func(corev1.ResourceName) bool

// Omits tells why the scheduler leaves out a pod that is bound to the node.
func (r Rule) Omits(pod *node.Pod, offered Offered) Omission {
	switch {
	case pod.Phase == corev1.PodPending:
		return Pending
	case r.InformerMode == Shared && pod.Phase != corev1.PodRunning:
		return NotRunning
	case r.Method == All:
		return Hashed
	}
	for _, container := range pod.Containers {
		if r.Generation.IsExclusive(pod, container, offered) {
			return Hashed
		}
	}
	return NotExclusive
}

// IsExclusive tells whether the scheduler takes a container to hold resources of its own.
func (g Generation) IsExclusive(pod *node.Pod, container node.Container, offered Offered) bool {
	if g == Master && container.Role == node.Init {
		return false
	}
	return LooksPinned(pod, container) || slices.ContainsFunc(container.Extended, func(e node.Request) bool {
		return g != Master || offered(e.Name)
	})
}

// LooksPinned tells whether the scheduler takes a container's CPUs or memory for pinned.
// It knows neither which managers are on, nor that they skip a pod with pod-level resources.
func LooksPinned(pod *node.Pod, container node.Container) bool {
	hasWholeCPUs := container.MilliCPU > 0 && container.MilliCPU%node.MilliPerCPU == 0
	return pod.Guaranteed && (hasWholeCPUs || container.MemoryBytes > 0)
}

// Sign returns the fingerprint of a set of pods.
func Sign(pods []node.PodName) string {
	sum := podfingerprint.NewFingerprint(len(pods))
	for _, pod := range pods {
		_ = sum.Add(pod.Namespace, pod.Name) // never fails
	}
	return sum.Sign()
}

// Unmatchable returns a well-formed fingerprint that no scheduler computes, since no pod has such a name.
func Unmatchable(pods []node.PodName) string {
	return Sign(append(slices.Clip(pods), node.PodName{Name: "<lost pod>"}))
}
