// Package survey asks of every node in a cluster whether a pod fits there, and why not, from the API's objects alone.
package survey

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/consumer/fingerprint"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/health"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/admission"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/explain"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/units"
)

// MostShown is how many nodes of a group the table shows. Only those get a remedy worked out.
const MostShown = units.MostNamed

// Survey is the answer for the whole cluster. Its JSON is for scripts, so fields are only ever added.
type Survey struct {
	Pod      string              `json:"pod"`
	QOSClass corev1.PodQOSClass  `json:"qosClass"`
	Requests corev1.ResourceList `json:"requests,omitempty"`
	// State and Message are set for a pod that is in the cluster. Message is the scheduler's or the kubelet's own.
	State   string `json:"state,omitempty"`
	Message string `json:"message,omitempty"`
	Diagnosis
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

// Node is the answer for one node.
type Node struct {
	Name string `json:"name"`
	Finding
	// Kubelet is what the kubelet would do, if the object is right. It is empty where there is nothing to go by.
	Kubelet admission.Verdict  `json:"kubelet,omitempty"`
	Reasons []admission.Reason `json:"reasons,omitempty"`
	Zones   []string           `json:"zones,omitempty"`
	// Disagreement is set if the scheduler would decide otherwise, and says why.
	Disagreement string `json:"disagreement,omitempty"`
	// Pods are those that make the object stale, or its fingerprint differ.
	Pods            []node.PodName    `json:"pods,omitempty"`
	LargestRequests []explain.Request `json:"largestRequests,omitempty"`
	PodsInTheWay    []PodInTheWay     `json:"podsInTheWay,omitempty"`

	member *cluster.Member
}

// Finding is why a pod fits on a node, or does not.
type Finding struct {
	Cause  Cause  `json:"-"`
	Detail string `json:"detail"`
	// shortfall is the share of the request that the best zone lacks.
	shortfall float64
	// fault is set where the node is at fault.
	fault health.Fault
}

// question is one pod, put to every node.
type question struct {
	cluster *cluster.Source
	pod     *corev1.Pod
	rule    fingerprint.Rule
	// boundTo is the node that has the pod already, if any.
	boundTo string

	own       *cluster.Pod
	trimmed   node.Pod
	members   []*cluster.Member
	inspector cluster.Inspector
	notes     map[string]bool
}

// OfManifest returns the survey for a pod that is not in the cluster.
func OfManifest(c *cluster.Source, rule fingerprint.Rule, pod *corev1.Pod) Survey {
	return question{cluster: c, pod: pod, rule: rule}.survey()
}

// OfPod returns the survey for a Pending or rejected pod: where it, or the one that replaces it, could go.
func OfPod(c *cluster.Source, rule fingerprint.Rule, pod *corev1.Pod) Survey {
	unbound := pod.DeepCopy()
	unbound.Spec.NodeName = ""
	s := question{cluster: c, pod: unbound, rule: rule, boundTo: pod.Spec.NodeName}.survey()
	begun, _ := OfAdmitted(pod)
	s.State = begun.State
	s.Message = begun.Message
	return s
}

func (q question) survey() Survey {
	q.own = cluster.TrimPod(q.pod)
	q.trimmed = q.own.Pod
	q.members = q.cluster.Members()
	q.inspector = q.cluster.Inspector(q.rule, time.Now())
	q.notes = map[string]bool{}
	s := Survey{Pod: strings.TrimPrefix(q.trimmed.Name.String(), "/"), QOSClass: node.QOSClass(q.pod), Requests: corev1.ResourceList{}, Groups: []Group{}}
	for _, request := range q.trimmed.Requests() {
		if request.Name != corev1.ResourcePods {
			s.Requests[request.Name] = request.Quantity()
		}
	}
	byCause := map[Cause][]Node{}
	for _, m := range q.members {
		if !q.cluster.HidesNodes && m.Node == nil {
			continue
		}
		n := Node{Name: m.Name, member: m, Finding: Finding{Cause: RuledOut, Detail: rulesOut(q.pod, m)}}
		if n.Detail == "" {
			q.judge(&n)
		}
		byCause[n.Cause] = append(byCause[n.Cause], n)
	}
	for _, cause := range causeOrder {
		if nodes := byCause[cause]; len(nodes) > 0 {
			q.rank(nodes)
			s.Groups = append(s.Groups, Group{cause, nodes})
		}
	}
	s.Fits = len(byCause[Fits])+len(byCause[NotAligned]) > 0
	s.Diagnosis = q.diagnose(s.Groups)
	s.Notes = append(append([]string{}, explain.PodNotes(q.pod)...), slices.Sorted(maps.Keys(q.notes))...)
	if s.Fits && hasOtherRules(q.pod) {
		s.Notes = append(s.Notes, "Its volumes, host ports and rules between pods are not taken into account.")
	}
	for _, missing := range q.cluster.Missing {
		s.Notes = append(s.Notes, "Missing: "+missing)
	}
	return s
}

// kubelet returns the node without the pod in question.
func (q question) kubelet(m *cluster.Member) *admission.Node {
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
	for i := range nodes[:min(len(nodes), MostShown)] {
		if n := &nodes[i]; n.Kubelet == admission.Rejected {
			n.LargestRequests = explain.LargestRequests(q.kubelet(n.member), &q.trimmed)
			n.PodsInTheWay = q.podsInTheWay(n.member)
		}
	}
}
