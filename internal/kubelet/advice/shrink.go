package advice

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/admission"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

const (
	mebibyte = 1 << 20
	// maxStrides is how many amounts of one request are tried before the search narrows in on the best of them.
	maxStrides = 64
)

// Change is a request of one container, with another amount.
type Change struct {
	Container string
	Resource  corev1.ResourceName
	// From and To are in thousandths of a CPU, bytes or devices.
	From, To int64
}

// Shrink returns the largest requests with which a rejected pod would be admitted, or nothing if it finds none.
// It lowers a single request where that is enough, and none to zero, since the pod asks for it for a reason.
func Shrink(n *admission.Node, pod *node.Pod) []Change {
	s := shrinker{admission.NewTrials(), n, pod}
	var least []Change
	for _, c := range pod.Containers {
		for _, request := range c.Requests() {
			change := Change{Container: c.Name, Resource: request.Name, From: request.Count}
			least = append(least, change.to(min(s.unit(change), change.From)))
		}
	}
	var singles []Change
	for _, change := range least {
		if single := []Change{change}; change.To < change.From && s.fits(single) {
			s.raise(single, 0)
			singles = append(singles, single[0])
		}
	}
	if len(singles) > 0 && !s.AreExhausted() {
		return []Change{slices.MaxFunc(singles, func(a, b Change) int { return cmp.Compare(a.share(), b.share()) })}
	}
	if !s.fits(least) {
		return nil
	}
	for i := range least {
		s.raise(least, i)
	}
	if s.AreExhausted() {
		return nil
	}
	return slices.DeleteFunc(least, func(change Change) bool { return change.To == change.From })
}

func (c Change) share() float64 { return float64(c.To) / float64(c.From) }

type shrinker struct {
	admission.Trials
	*admission.Node
	pod *node.Pod
}

// unit returns the step in which a request changes. Whole CPUs stay whole, so that they stay exclusive.
func (s shrinker) unit(change Change) int64 {
	pageSize, isHugePages := strings.CutPrefix(string(change.Resource), corev1.ResourceHugePagesPrefix)
	switch {
	case strings.Contains(string(change.Resource), "/"):
		return 1
	case change.Resource == corev1.ResourceCPU && s.pod.Guaranteed && change.From%node.MilliPerCPU == 0:
		return s.CPUStep() * node.MilliPerCPU
	case change.Resource == corev1.ResourceCPU:
		return 1
	case isHugePages:
		size, _ := resource.ParseQuantity(pageSize)
		return max(1, size.Value())
	}
	return mebibyte
}

// raise takes one of the changes with which the pod fits, and raises it to the largest amount with which the pod still
// does. It searches downwards from the top, since under the restricted policy a larger request can fit where a smaller
// one does not.
func (s shrinker) raise(changes []Change, index int) {
	change := &changes[index]
	least := change.To
	unit := s.unit(*change)
	fitsWith := func(amount int64) bool {
		change.To = amount
		return s.fits(changes)
	}
	if len(changes) > 1 && fitsWith(change.From) {
		return
	}
	tooMany := min(change.From-1, s.ceiling(change.Resource))/unit + 1
	stride := (tooMany + maxStrides - 1) / maxStrides
	enough := tooMany - stride
	for enough*unit > least && !fitsWith(enough*unit) {
		tooMany = enough
		enough -= stride
	}
	enough = max(enough, least/unit)
	for tooMany-enough > 1 {
		if middle := (enough + tooMany) / 2; fitsWith(middle * unit) {
			enough = middle
		} else {
			tooMany = middle
		}
	}
	change.To = max(least, enough*unit)
}

// ceiling returns an amount above which no request fits.
func (s shrinker) ceiling(name corev1.ResourceName) int64 {
	if free, isKnown := s.Unrequested(name); isKnown {
		return max(0, free)
	}
	return s.AvailableOn(s.Zones(), name)
}

func (s shrinker) fits(changes []Change) bool {
	return s.Admits(s.Node, Apply(s.pod, changes))
}

// Apply returns a copy of the pod with some requests changed.
func Apply(pod *node.Pod, changes []Change) *node.Pod {
	changed := *pod
	changed.Containers = slices.Clone(pod.Containers)
	for _, change := range changes {
		c := &changed.Containers[slices.IndexFunc(pod.Containers, func(c node.Container) bool { return c.Name == change.Container })]
		c.Charged = nil
		switch {
		case change.Resource == corev1.ResourceCPU:
			c.MilliCPU = change.To
		case change.Resource == corev1.ResourceEphemeralStorage:
			c.StorageBytes = change.To
		case node.IsMemory(change.Resource):
			c.MemoryBytes += change.To - change.From
			c.HasFractionalMemory = c.HasFractionalMemory && (change.Resource != corev1.ResourceMemory || change.To == change.From)
			c.HugePages = change.applyTo(c.HugePages)
		default:
			c.Extended = change.applyTo(c.Extended)
			c.Other = change.applyTo(c.Other)
		}
	}
	return &changed
}

func (c Change) applyTo(requests []node.Request) []node.Request {
	changed := slices.Clone(requests)
	for i := range changed {
		if changed[i].Name == c.Resource {
			changed[i].Count = c.To
		}
	}
	return changed
}
