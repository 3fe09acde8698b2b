// Package survey asks of every node in a cluster whether a pod fits there, and why not, from the API's objects alone.
// It is the answer of why, and of fit across a cluster. Start with question.survey; diagnosis.go picks what to say first.
package survey

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/diagnose/webhook"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/health"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/admission"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/explain"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/nrt/fingerprint"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/placement"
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
	// Preemption is set for a waiting pod that the gate is making room for, or would.
	Preemption *Preemption `json:"preemption,omitempty"`
	// Notes has what the objects cannot tell.
	Notes []string `json:"notes"`
}

// Group is the nodes that have the same cause, those that come closest first.
type Group struct {
	Cause placement.Cause `json:"cause"`
	Nodes []Node          `json:"nodes"`
}

// Node is the answer for one node.
type Node struct {
	Name   string          `json:"name"`
	Cause  placement.Cause `json:"-"`
	Detail string          `json:"detail"`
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

	info *cluster.NodeInfo
	// shortfall is the share of the request that the best zone lacks.
	shortfall float64
	// fault is set where the node is at fault.
	fault health.Fault
}

// Facts is what the cache does not have, and a survey of a pod in the cluster can use.
type Facts struct {
	Gate    webhook.Status
	Budgets []cluster.Budget
	Volumes []*corev1.NodeSelector
	// Missing has a line for each of these that could not be read.
	Missing []string
}

// Gather reads them. It tests the gate's webhook only for a pod that has been bound, and so has got past it.
func Gather(ctx context.Context, client *cluster.Client, pod *corev1.Pod) Facts {
	var facts Facts
	var err error
	if pod.Spec.NodeName != "" {
		facts.Gate = webhook.Check(ctx, client, pod.Namespace)
	}
	facts.Budgets, err = client.Budgets(ctx)
	if err != nil {
		facts.Missing = append(facts.Missing, "disruption budgets, so a pod in the way may be protected: "+err.Error())
	}
	facts.Volumes, err = client.VolumeAffinities(ctx, cluster.TrimPod(unbound(pod)))
	if err != nil {
		facts.Missing = append(facts.Missing, "the pod's volumes, which may rule out more nodes: "+err.Error())
	}
	return facts
}

func unbound(pod *corev1.Pod) *corev1.Pod {
	pod = pod.DeepCopy()
	pod.Spec.NodeName = ""
	return pod
}

// question is one pod, put to every node.
type question struct {
	cluster *cluster.Source
	pod     *corev1.Pod
	rule    fingerprint.Rule
	// boundTo is the node that has the pod already, if any.
	boundTo string
	Facts

	own       *cluster.Pod
	trimmed   node.Pod
	nodes     []*cluster.NodeInfo
	inspector cluster.Inspector
	now       time.Time
	preemptor placement.Preemptor
	notes     map[string]bool
}

// OfManifest returns the survey for a pod that is not in the cluster.
func OfManifest(c *cluster.Source, rule fingerprint.Rule, pod *corev1.Pod) Survey {
	return question{cluster: c, pod: pod, rule: rule}.survey()
}

// OfPod returns the survey for a Pending or rejected pod: where it, or the one that replaces it, could go.
func OfPod(c *cluster.Source, rule fingerprint.Rule, pod *corev1.Pod, facts Facts) Survey {
	s := question{cluster: c, pod: unbound(pod), rule: rule, boundTo: pod.Spec.NodeName, Facts: facts}.survey()
	begun, _ := OfAdmitted(pod)
	s.State = begun.State
	s.Message = begun.Message
	return s
}

func (q question) survey() Survey {
	q.own = cluster.TrimPod(unbound(q.pod))
	q.trimmed = q.own.Pod
	q.nodes = q.cluster.NodeInfos()
	q.now = time.Now()
	q.inspector = q.cluster.Inspector(q.rule, q.now)
	q.preemptor = placement.Preemptor{Constraints: placement.NewConstraints(q.own, q.Volumes, q.nodes), Budgets: q.Budgets}
	q.preemptor.IgnoresScheduler = q.pod.Spec.NodeName != ""
	q.notes = map[string]bool{}
	s := Survey{
		Pod: strings.TrimPrefix(q.trimmed.Name.String(), "/"), QOSClass: node.QOSClass(q.pod), Requests: corev1.ResourceList{},
		Groups: []Group{},
	}
	for _, request := range q.trimmed.Requests() {
		if request.Name != corev1.ResourcePods {
			s.Requests[request.Name] = request.Quantity()
		}
	}
	byCause := map[placement.Cause][]Node{}
	for _, info := range q.nodes {
		if !q.cluster.HidesNodes && info.Node == nil {
			continue
		}
		n := Node{Name: info.Name, info: info, Cause: RuledOut, Detail: q.rulesOut(info)}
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
	s.Fits = len(byCause[placement.Fits])+len(byCause[NothingPinned]) > 0
	if !s.Fits || q.own.Preemption != "" {
		s.Preemption = q.preemption()
	}
	s.Diagnosis = q.diagnose(s)
	s.Notes = append(append([]string{}, explain.PodNotes(q.pod)...), slices.Sorted(maps.Keys(q.notes))...)
	if s.Fits && (placement.HasUncheckedRules(q.own) || q.own.HasClaim && q.Volumes == nil) {
		s.Notes = append(s.Notes, "Its volumes, host ports, resource claims and spread constraints are not taken into account.")
	}
	for _, missing := range slices.Concat(q.cluster.Missing, q.Missing) {
		s.Notes = append(s.Notes, "Missing: "+missing)
	}
	return s
}

// kubelet returns the node without the pod in question. It has what the Pods show beyond the object, where that is sure.
func (q question) kubelet(info *cluster.NodeInfo) *admission.Node {
	kubelets := cluster.Kubelets{info.Kubelet()}
	if info.Lag().HasObject() && len(info.PossibleKubelets()) == 1 {
		kubelets = info.PossibleKubelets()
	}
	if info.Name == q.boundTo {
		kubelets = kubelets.Without(q.own)
	}
	return kubelets[0]
}

func (q question) node(info *cluster.NodeInfo) placement.Node {
	return placement.Node{NodeView: q.cluster.View(info.Name), Now: q.now, Patience: placement.DefaultPatience}
}

func (q question) rulesOut(info *cluster.NodeInfo) string {
	if name := q.pod.Spec.NodeName; name != "" && name != info.Name {
		return "the pod names another node"
	}
	return q.preemptor.RulesOut(info)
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
		if n := &nodes[i]; n.Kubelet == admission.Rejected && !n.isWaiting() {
			n.LargestRequests = explain.LargestRequests(q.kubelet(n.info), &q.trimmed)
			n.PodsInTheWay = q.podsInTheWay(n.info)
		}
	}
}
