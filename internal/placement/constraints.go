package placement

import (
	"slices"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/admission"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// Cordoned is what RulesOut says of a node that takes no new pods.
const Cordoned = "the node is cordoned"

// Constraints are a waiting pod's own rules about its node. They repeat those of the scheduler's filters that can be
// told from the cache. The scheduler has the last word: it goes elsewhere if a nominated node fails any filter.
type Constraints struct {
	pod          *cluster.Pod
	nodeAffinity nodeaffinity.RequiredNodeAffinity
	volumes      []*corev1.NodeSelector
	near, apart  []podAffinity
	// IgnoresScheduler is for a pod that names its own node. Of the taints, its kubelet heeds NoExecute alone.
	IgnoresScheduler bool
	// IsSteered tells that the gate guesses at nodes for the pod, and so has to learn from the guesses that failed.
	IsSteered bool
}

// podAffinity is one required term of a pod's affinity or anti-affinity.
type podAffinity struct {
	topologyKey string
	matches     func(*cluster.Pod) bool
	// domains has the values of that key on the nodes that run a matching pod.
	domains sets.Set[string]
}

// NewConstraints returns them for one goroutine. volumes has the node affinities of the pod's volumes.
func NewConstraints(pod *cluster.Pod, volumes []*corev1.NodeSelector, nodes []*cluster.NodeInfo) *Constraints {
	c := &Constraints{pod: pod, nodeAffinity: nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: *pod.Spec}), volumes: volumes}
	if affinity := pod.Spec.Affinity; affinity != nil && affinity.PodAffinity != nil {
		c.near = podAffinities(pod, affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution, nodes)
	}
	if pod.HasAntiAffinity && pod.Spec.Affinity != nil {
		c.apart = podAffinities(pod, pod.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution, nodes)
	}
	return c
}

func podAffinities(pod *cluster.Pod, terms []corev1.PodAffinityTerm, nodes []*cluster.NodeInfo) (all []podAffinity) {
	for _, term := range terms {
		selector, err := metav1.LabelSelectorAsSelector(term.LabelSelector)
		if err != nil {
			continue
		}
		namespaces := term.Namespaces
		if len(namespaces) == 0 {
			namespaces = []string{pod.Name.Namespace}
		}
		selects := cluster.Selects(selector)
		// The cache has no namespaces' labels, so a selector of namespaces is taken to pick all.
		matches := func(other *cluster.Pod) bool {
			return (term.NamespaceSelector != nil || slices.Contains(namespaces, other.Name.Namespace)) && !other.Finished() &&
				selects(other)
		}
		affinity := podAffinity{term.TopologyKey, matches, sets.New[string]()}
		isAnother := func(other *cluster.Pod) bool { return !other.Is(pod) && matches(other) }
		for _, n := range nodes {
			if n.Node != nil && metav1.HasLabel(n.Node.ObjectMeta, term.TopologyKey) && slices.ContainsFunc(n.Pods, isAnother) {
				affinity.domains.Insert(n.Node.Labels[term.TopologyKey])
			}
		}
		all = append(all, affinity)
	}
	return all
}

func (a podAffinity) covers(n *corev1.Node) bool {
	domain, hasKey := n.Labels[a.topologyKey]
	return hasKey && a.domains.Has(domain)
}

// RulesOut says why no scheduler would send the pod to the node, or returns "".
func (c *Constraints) RulesOut(n *cluster.NodeInfo) string {
	if n.Node == nil {
		return ""
	}
	if matches, _ := c.nodeAffinity.Match(n.Node); !matches {
		return "the pod's nodeSelector or node affinity does not match"
	}
	if taint := c.untoleratedTaint(n.Node); taint != nil && taint.Key == corev1.TaintNodeUnschedulable {
		return Cordoned
	} else if taint != nil {
		return "the pod does not tolerate the taint " + taint.ToString()
	}
	for _, volume := range c.volumes {
		if matches, _ := scheduling.MatchNodeSelectorTerms(n.Node, volume); !matches {
			return "a volume of the pod cannot be attached there"
		}
	}
	// The first pod of a group that is to stay together may go anywhere.
	isFar := func(a podAffinity) bool { return !a.covers(n.Node) && (a.domains.Len() > 0 || !a.matches(c.pod)) }
	switch {
	case c.IgnoresScheduler:
	case slices.ContainsFunc(c.near, isFar):
		return "the pod's affinity to other pods does not match"
	case slices.ContainsFunc(c.apart, func(a podAffinity) bool { return a.covers(n.Node) }):
		return "the pod's anti-affinity matches a pod there"
	}
	return ""
}

func (c *Constraints) untoleratedTaint(n *corev1.Node) *corev1.Taint {
	taints := n.Spec.Taints
	if n.Spec.Unschedulable {
		taints = append(slices.Clip(taints), corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule})
	}
	bars := func(taint *corev1.Taint) bool {
		return taint.Effect == corev1.TaintEffectNoExecute || taint.Effect == corev1.TaintEffectNoSchedule && !c.IgnoresScheduler
	}
	if taint, isBarred := scheduling.FindMatchingUntoleratedTaint(logr.Discard(), taints, c.pod.Spec.Tolerations, bars, true); isBarred {
		return &taint
	}
	return nil
}

// needs tells whether the pod's affinity may depend on another pod, whose eviction would then rule the node out.
func (c *Constraints) needs(other *cluster.Pod) bool {
	return slices.ContainsFunc(c.near, func(a podAffinity) bool { return a.matches(other) })
}

// allows is RulesOut for a node that a scheduler is to be sent to, which also needs the Node and every resource on it.
func (c *Constraints) allows(n *cluster.NodeInfo) bool {
	return n.Node != nil && c.RulesOut(n) == "" && AbsentResource(n.Kubelet(), &c.pod.Pod) == ""
}

// AbsentResource names an extended resource that the pod asks for and the Node lacks. No scheduler sends the pod there.
func AbsentResource(kubelet *admission.Node, pod *node.Pod) corev1.ResourceName {
	if len(kubelet.Allocatable) == 0 {
		return ""
	}
	for _, c := range pod.Containers {
		for _, request := range c.Extended {
			if request.Count > 0 && node.AmountOf(kubelet.Allocatable, request.Name) == 0 &&
				!slices.Contains(pod.ServedByDRA, request.Name) {
				return request.Name
			}
		}
	}
	return ""
}

// HasUncheckedRules tells whether a scheduler may rule out a node for something that Constraints does not look at.
func HasUncheckedRules(pod *cluster.Pod) bool {
	return len(pod.Spec.TopologySpreadConstraints)+len(pod.Spec.ResourceClaims) > 0 || pod.HasHostPort
}
