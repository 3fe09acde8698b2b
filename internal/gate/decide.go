package gate

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/diagnose/survey"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/admission"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/explain"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// unseenEndFactor lengthens the wait for an object that lists a pod which the gate has never seen. That is weaker
// evidence of a dead exporter than an end that it has missed, and to open a full node by mistake costs pods.
const unseenEndFactor = 10

// situation is one node at one moment. Its methods are all of the gate's decisions, and are pure.
type situation struct {
	*cluster.Member
	now time.Time
	// obstacle says why the object cannot be gone by. It is empty if it can.
	obstacle Verdict
	// isRestarting tells that the next kubelet may not have what the object offers.
	isRestarting bool
	// ahead has the pods that are on their way to the node's zones: bound or about to be, and not in its numbers.
	ahead []*cluster.Pod
	// held has the pods whose bindings wait for their turn.
	held []*cluster.Pod
	// until is when the first of these waits runs out. It is zero if there is none.
	until time.Time
}

// situationOf bounds each wait for a node's exporter by patience.
func situationOf(m *cluster.Member, l line, now time.Time, patience time.Duration) situation {
	s := situation{Member: m, now: now, held: l.held}
	backlog := m.Backlog()
	if !m.HasOwnObject() {
		s.obstacle = NoObject
		if s.waitUntil(backlog.ObjectDueAt.Add(patience)) {
			s.obstacle = NewNode
		}
		return s
	}
	if since := backlog.LeftoversSince; !since.IsZero() {
		end := since.Add(patience)
		if !backlog.SawEnd {
			end = since.Add(unseenEndFactor * patience)
		}
		if !s.waitUntil(end) {
			s.obstacle = Stale
		}
	}
	s.isRestarting = s.waitUntil(backlog.RestartingSince.Add(patience))
	for _, pod := range backlog.Arrivals {
		switch {
		case s.waitUntil(pod.SeenAt.Add(patience)):
			s.ahead = append(s.ahead, pod)
		// A live exporter writes again when it reports a pod in doubt, after 15 s. That one pod must not open the node to all.
		case backlog.WrittenAt.Before(pod.SeenAt.Add(patience / 4)):
			s.obstacle = Stale
		}
	}
	if s.waitUntil(l.until) && !slices.ContainsFunc(s.ahead, l.isFor) {
		s.ahead = append(s.ahead, l.pod)
	}
	return s
}

// waitUntil notes the end of a wait, and tells whether it is still to come.
func (s *situation) waitUntil(end time.Time) bool {
	if !end.After(s.now) {
		return false
	}
	s.until = earlier(s.until, end)
	return true
}

// earlier takes the zero time for never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// isAboutToFree tells whether a pod has ended whose share the object has yet to give back.
// A scheduler hears of that end before the exporter has written of it.
func (s situation) isAboutToFree() bool {
	backlog := s.Backlog()
	return s.obstacle == "" && backlog.SawEnd && !backlog.LeftoversSince.IsZero()
}

// byObject judges a pod as if nothing else were on its way.
func (s situation) byObject(pod *cluster.Pod) decision {
	d := decision{Verdict: s.obstacle}
	// The exporter or a device plugin may need such a pod in order to start, as they do the network's.
	isEssential := pod.IsOfDaemonSet || pod.IsCritical()
	switch {
	case s.obstacle == NewNode && isEssential:
		d.Verdict = NoObject
	case s.isRestarting && !isEssential && s.takesTurn(pod):
		d.Verdict = Restarting
	case s.obstacle == "":
		d = judge(s.Kubelet(), pod)
	}
	d.until = s.until
	return d
}

// takesTurn tells whether the pod's fate depends on what others get before it.
func (s situation) takesTurn(pod *cluster.Pod) bool {
	return s.obstacle == "" && s.Kubelet().Aligns(&pod.Pod)
}

// forBinding trusts no prediction: the kubelet admits pods that arrive together in the order of their creation.
func (s situation) forBinding(pod *cluster.Pod) decision {
	d := s.byObject(pod)
	if d.passes() && len(s.ahead) > 0 && s.takesTurn(pod) {
		return decision{Verdict: Unsettled, until: s.until}
	}
	return d
}

// forFilter predicts, so that a burst of pods spreads over the nodes that will have room.
func (s situation) forFilter(pod *cluster.Pod) decision {
	d := s.byObject(pod)
	if !d.passes() || len(s.ahead)+len(s.held)+len(s.Nominees) == 0 || !s.takesTurn(pod) {
		return d
	}
	predicted := s.predict(pod)
	d = judge(predicted, pod)
	switch {
	case !d.passes():
		return decision{Verdict: Unsettled, until: s.until}
	case s.displacesNominee(predicted, pod):
		return decision{Verdict: Promised, until: s.until}
	case len(s.ahead)+len(s.held) > 0:
		d.score = min(d.score, busyScore)
	}
	return d
}

// predict returns the node after it has admitted the pods that are ahead of one.
func (s situation) predict(behind *cluster.Pod) *admission.Node {
	kubelet := s.Kubelet()
	counted := sets.New(behind.Name)
	for _, pod := range slices.Concat(s.ahead, s.held) {
		if !counted.Has(pod.Name) {
			counted.Insert(pod.Name)
			// A bound pod is a tenant already, with requests and nothing on a zone.
			kubelet, _ = kubelet.Without(func(t node.Tenant) bool { return t.Name == pod.Name }).With(&pod.Pod)
		}
	}
	return kubelet
}

// displacesNominee tells whether the pod would take the zone that others are being evicted from for another.
// The scheduler keeps that room on the node as a whole, but knows nothing of zones.
func (s situation) displacesNominee(kubelet *admission.Node, pod *cluster.Pod) bool {
	for _, nominee := range s.Nominees {
		goesFirst := nominee.Priority > pod.Priority || nominee.Priority == pod.Priority && pod.NominatedNode != s.Name
		if !goesFirst || nominee.Name == pod.Name || !nominee.MayHold() {
			continue
		}
		cleared := s.without(kubelet, func(p *cluster.Pod) bool { return p.IsTerminating })
		taken, _ := kubelet.With(&pod.Pod)
		taken = s.without(taken, func(p *cluster.Pod) bool { return p.IsTerminating })
		if judge(cleared, nominee).passes() && !judge(taken, nominee).passes() {
			return true
		}
	}
	return false
}

// isWorthEvicting tells whether the end of the victims is sure to make room for the pod.
// On a node that cannot be judged, the scheduler has its way.
func (s situation) isWorthEvicting(victims sets.Set[types.UID], pod *cluster.Pod) bool {
	if s.obstacle != "" {
		return s.byObject(pod).passes()
	}
	cleared := s.without(s.predict(pod), func(p *cluster.Pod) bool { return victims.Has(p.Metadata.UID) })
	for _, nominee := range s.Nominees {
		if nominee.Priority >= pod.Priority && nominee.Name != pod.Name {
			cleared, _ = cleared.With(&nominee.Pod)
		}
	}
	return judge(cleared, pod).Verdict == Fits
}

// without returns a kubelet after the end of some of the node's pods.
func (s situation) without(kubelet *admission.Node, ends func(*cluster.Pod) bool) *admission.Node {
	ended := sets.New[node.PodName]()
	for _, pod := range s.Pods {
		if ends(pod) {
			ended.Insert(pod.Name)
		}
	}
	return kubelet.Without(func(t node.Tenant) bool { return ended.Has(t.Name) })
}

// explain gives the reason for a verdict that keeps the pod off, with the numbers behind it.
func (s situation) explain(verdict Verdict, pod *cluster.Pod) string {
	if !verdict.isRejection() {
		return reasons[verdict] + " (" + s.Name + ")"
	}
	kubelet := s.Kubelet()
	return reasons[verdict] + " on " + s.Name + ": " + survey.FindingOf(kubelet, &pod.Pod, explain.Describe(kubelet.Admit(&pod.Pod))).Detail
}
