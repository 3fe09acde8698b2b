package cluster

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/admission"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// Kubelets has every state that a node's kubelet can be in. It is empty if there are too many to tell.
type Kubelets []*admission.Node

// maxKubelets is enough for any choice among the zones of a node that has ten.
const maxKubelets = 256

// PossibleKubelets returns the states that the node can be in now, given its last object and what the Pods have shown
// since. A node whose exporter is silent is judged by these. The node must have an object.
//
// There is one state if the object is current, and also if the cache saw each later admission happen alone. Pods that
// are bound and have not started hold no zone in any of them.
func (n *NodeInfo) PossibleKubelets() Kubelets {
	d := n.derive()
	d.replay.Do(func() {
		hasStarted := func(pod *Pod) bool { return pod.HasStarted() }
		if d.lag.CountsEndedPods || slices.ContainsFunc(d.lag.Unaccounted, hasStarted) {
			d.possible = n.replay(d.kubelet)
		} else {
			d.possible = Kubelets{d.kubelet}
		}
	})
	return d.possible
}

// replay takes the node from its object through the admissions and ends that came after.
func (n *NodeInfo) replay(published *admission.Node) Kubelets {
	ended := n.history.ended
	all := slices.Concat(n.Pods, ended)
	object := n.Object
	// A pod that the object lists, and a later list of Pods does not, has ended. Without such a list, it may only be
	// that the watch of Pods lags.
	if n.history.listed > n.history.written {
		object = object.WithoutDeparted(plain(all))
	}
	inventory := n.inventory(object, plain(all))
	// These pods were not all there at once, so the sum of their requests says nothing.
	allocatable := inventory.Allocatable
	inventory.Allocatable = nil
	kubelets := Kubelets{admission.New(inventory)}

	arrivals := n.unaccounted(published, all)
	slices.SortFunc(arrivals, func(a, b *Pod) int { return cmp.Compare(a.seen.bound, b.seen.bound) })
	for _, pod := range arrivals {
		if !pod.HasStarted() {
			continue
		}
		// An end that may have come first is taken to have. The pod can then be on the zone that this freed.
		kubelets = kubelets.Without(slices.DeleteFunc(slices.Clone(ended), func(other *Pod) bool {
			return other == pod || other.seen.terminating > pod.seen.started || other.seen.bound > pod.seen.started
		})...)
		admit := (*admission.Node).OutcomesOnAnyZones
		if n.sawAdmissionAlone(pod, arrivals) {
			admit = (*admission.Node).Outcomes
		}
		kubelets = kubelets.after(pod, admit, ended)
	}
	kubelets = kubelets.Without(ended...).distinct(nil)
	for i, kubelet := range kubelets {
		restored := *kubelet.Inventory
		restored.Allocatable = allocatable
		kubelets[i] = admission.New(&restored)
	}
	return kubelets
}

// sawAdmissionAlone tells whether the cache saw a pod go from its binding to its start while nothing else changed the
// zones. Only then is it known what the kubelet had to choose from.
func (n *NodeInfo) sawAdmissionAlone(pod *Pod, arrivals []*Pod) bool {
	overlaps := func(from, to moment) bool { return from < pod.seen.started && pod.seen.bound < to }
	isAdmittedMeanwhile := func(other *Pod) bool {
		return other != pod && overlaps(other.seen.bound, cmp.Or(other.seen.started, other.seen.ended, math.MaxUint64))
	}
	// A pod that ends by itself does so some time before its status tells. One that is deleted does not end before that.
	endsMeanwhile := func(other *Pod) bool {
		return other != pod && overlaps(cmp.Or(other.seen.terminating, other.seen.bound), other.seen.ended)
	}
	return pod.seen.bound > n.history.completeSince &&
		!slices.ContainsFunc(arrivals, isAdmittedMeanwhile) && !slices.ContainsFunc(n.history.ended, endsMeanwhile)
}

// Without returns the states after the end of some pods.
func (k Kubelets) Without(pods ...*Pod) Kubelets {
	if len(pods) == 0 {
		return k
	}
	rest := make(Kubelets, len(k))
	for i, kubelet := range k {
		rest[i] = kubelet.Without(func(assigned node.AssignedPod) bool {
			return slices.ContainsFunc(pods, func(pod *Pod) bool { return pod.IsAssigned(assigned) })
		})
	}
	return rest
}

// WithOnAnyZones returns the states after the admission of a pod at an unknown moment.
func (k Kubelets) WithOnAnyZones(pod *Pod) Kubelets {
	return k.after(pod, (*admission.Node).OutcomesOnAnyZones, nil)
}

// after admits a pod in each state. ending has the pods whose resources will be given back later.
func (k Kubelets) after(pod *Pod, admit func(*admission.Node, *node.Pod) ([]*admission.Node, bool), ending []*Pod) Kubelets {
	var admitted, rejected Kubelets
	for i, kubelet := range k.Without(pod) {
		outcomes, isComplete := admit(kubelet, &pod.Pod)
		if !isComplete {
			return nil
		}
		admitted = append(admitted, outcomes...)
		if len(outcomes) == 0 {
			rejected = append(rejected, k[i])
		}
	}
	// A pod that runs rules out the states that have no room for it. If none has, the numbers count it already.
	isRunning := pod.HasStarted() && pod.seen.ended == 0
	if !isRunning || len(admitted) == 0 {
		admitted = append(admitted, rejected...)
	}
	admitted = admitted.distinct(ending)
	if len(admitted) > maxKubelets {
		return nil
	}
	return admitted
}

// distinct keeps one of the states that have the same free now, and will have after the end of each ending pod.
func (k Kubelets) distinct(ending []*Pod) Kubelets {
	if len(k) < 2 {
		return k
	}
	known := sets.New[string]()
	return slices.DeleteFunc(k, func(kubelet *admission.Node) bool {
		free := kubelet.Free(nil)
		key := fmt.Sprint(free.UsableCPUs, free.Memory, free.Devices, free.Groups)
		for i, assigned := range kubelet.AssignedPods {
			if slices.ContainsFunc(ending, func(pod *Pod) bool { return pod.IsAssigned(assigned) }) {
				key += fmt.Sprint(assigned.Name, free.Charges(i))
			}
		}
		isKnown := known.Has(key)
		known.Insert(key)
		return isKnown
	})
}
