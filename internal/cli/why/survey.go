package why

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/admission"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/fit"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/consumer/fingerprint"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// mostShown is how many nodes of a group the table shows. Only those get a remedy worked out.
const mostShown = 5

// Survey is the answer for the whole cluster. Its JSON is for scripts, so fields are only ever added.
type Survey struct {
	Pod      string              `json:"pod"`
	QOSClass corev1.PodQOSClass  `json:"qosClass"`
	Requests corev1.ResourceList `json:"requests,omitempty"`
	// State and Message are set for a pod that is in the cluster. Message is the scheduler's or the kubelet's own.
	State   string `json:"state,omitempty"`
	Message string `json:"message,omitempty"`
	// Fits tells that some node is known to take the pod.
	Fits   bool    `json:"fits"`
	Groups []Group `json:"groups"`
	// Notes has what the objects cannot tell.
	Notes []string `json:"notes"`
}

// Group is the nodes that have the same cause, those that come closest first.
type Group struct {
	Cause Cause  `json:"cause"`
	Nodes []Node `json:"nodes"`
}

// Cause is what decides the pod's fate on a node.
type Cause string

// The causes.
const (
	Fits         Cause = "fits"
	NotAligned   Cause = "notAligned"
	Uncertain    Cause = "uncertain"
	NoZone       Cause = "noZoneHasRoom"
	NoWholeCores Cause = "noWholeCores"
	NodeFull     Cause = "nodeIsFull"
	Mismatch     Cause = "fingerprintDiffers"
	Stale        Cause = "objectIsStale"
	NoObject     Cause = "objectIsMissing"
	RuledOut     Cause = "ruledOut"
)

var causeOrder = []Cause{Fits, NotAligned, Uncertain, NoZone, NoWholeCores, NodeFull, Mismatch, Stale, NoObject, RuledOut}

// Node is the answer for one node.
type Node struct {
	Name   string `json:"name"`
	Detail string `json:"detail"`
	// Kubelet is what the kubelet would do, if the object is right. It is empty where there is nothing to go by.
	Kubelet admission.Verdict  `json:"kubelet,omitempty"`
	Reasons []admission.Reason `json:"reasons,omitempty"`
	Zones   []string           `json:"zones,omitempty"`
	// Disagreement is set if the scheduler would decide otherwise, and says why.
	Disagreement string `json:"disagreement,omitempty"`
	// Pods are those that make the object stale, or its fingerprint differ.
	Pods            []node.PodName `json:"pods,omitempty"`
	LargestRequests []fit.Request  `json:"largestRequests,omitempty"`

	cause  Cause
	member cluster.Member
	// shortfall is the share of the request that the best zone lacks.
	shortfall float64
}

// question is one pod, put to every node.
type question struct {
	pod  *corev1.Pod
	rule fingerprint.Rule
	now  time.Time
	// boundTo is the node that has the pod already, if any.
	boundTo string
	trimmed node.Pod
	notes   map[string]bool
}

func (q question) survey(members []cluster.Member) Survey {
	q.trimmed, q.notes = node.TrimPod(q.pod), map[string]bool{}
	s := Survey{Pod: strings.TrimPrefix(q.trimmed.Name.String(), "/"), QOSClass: node.QOSClass(q.pod), Requests: corev1.ResourceList{}, Groups: []Group{}}
	for _, request := range q.trimmed.Requests() {
		if request.Name != corev1.ResourcePods {
			s.Requests[request.Name] = request.Quantity()
		}
	}
	byCause, placement := map[Cause][]Node{}, newPlacementRules(q.pod)
	for _, m := range members {
		if m.KnowsNodes && m.Node == nil {
			continue
		}
		n := Node{Name: m.Name, member: m, cause: RuledOut, Detail: placement.rulesOut(m)}
		if n.Detail == "" {
			q.judge(&n)
		}
		byCause[n.cause] = append(byCause[n.cause], n)
	}
	for _, cause := range causeOrder {
		if nodes := byCause[cause]; len(nodes) > 0 {
			q.rank(nodes)
			s.Groups = append(s.Groups, Group{cause, nodes})
		}
	}
	s.Fits = len(byCause[Fits])+len(byCause[NotAligned]) > 0
	s.Notes = slices.Concat(fit.PodNotes(q.pod), slices.Sorted(maps.Keys(q.notes)), []string{
		"The objects have counts, not ids: a device on two zones counts twice. `kubectl nrt fit NODE -f FILE` asks the node itself, and names the pods in the way.",
		"The scheduler's cache is not visible, nor are volumes, ports and rules between pods taken into account.",
	})
	return s
}

// kubelet returns the node without the pod in question.
func (q question) kubelet(m cluster.Member) *admission.Node {
	return m.Kubelet().Without(func(t node.Tenant) bool { return m.Name == q.boundTo && t.Name == q.trimmed.Name })
}

func (q question) rank(nodes []Node) {
	key := func(n Node) float64 {
		if n.Name == q.boundTo {
			return -1
		}
		return n.shortfall
	}
	slices.SortStableFunc(nodes, func(a, b Node) int { return cmp.Compare(key(a), key(b)) })
	for i := range nodes[:min(len(nodes), mostShown)] {
		if n := &nodes[i]; n.Kubelet == admission.Rejected {
			n.LargestRequests = fit.LargestRequests(q.kubelet(n.member), &q.trimmed)
		}
	}
}
