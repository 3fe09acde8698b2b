package workload

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/admission"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/workload/manifest"
)

// Replicas tells how many of a template's pods fit, on one node or on all.
type Replicas struct {
	Wanted int `json:"wanted"`
	// Fit includes Running, which are those of the workload's pods that run already and ask for what the template does.
	Fit     int `json:"fit"`
	Running int `json:"running"`
	// Outdated counts the workload's pods that ask for something else than the template does. They keep their room.
	Outdated int `json:"outdated,omitempty"`
	// Surge is set for a Deployment whose replicas all fit.
	Surge *Surge `json:"surge,omitempty"`
	// RunsOut tells what keeps further replicas, or the surge, off the nodes. The most common shortage comes first.
	RunsOut []Shortage `json:"runsOut,omitempty"`
}

// Surge counts the extra pods that a rollout starts before it ends old ones.
type Surge struct {
	Wanted int `json:"wanted"`
	Fit    int `json:"fit"`
	// Stalls tells that the rollout can neither start a pod nor end one.
	Stalls bool `json:"stalls"`
}

// Shortage is what keeps the next copy off some nodes. Reason is empty where that copy may or may not fit.
type Shortage struct {
	Reason    admission.Reason      `json:"reason,omitempty"`
	Resources []corev1.ResourceName `json:"resources,omitempty"`
	Nodes     int                   `json:"nodes"`
}

// countReplicas fills the nodes one after another.
func (q *Question) countReplicas(t manifest.Template, e Evidence) *Replicas {
	if t.Replicas == 0 {
		return nil
	}
	var surge, unavailable int
	if t.Rollout != nil {
		surge, unavailable = t.Rollout.Limits(t.Replicas)
	}
	pod := node.TrimPod(e.Pod)
	r := &Replicas{Wanted: t.Replicas}
	for _, existing := range e.Existing {
		switch {
		case !t.Owns(existing.Name) || !existing.HasStarted():
		case isMadeFrom(existing, &pod):
			r.Running = min(r.Running+1, r.Wanted)
		default:
			r.Outdated++
		}
	}
	left := t.Replicas - r.Running + surge
	for _, n := range e.Nodes {
		kubelet := cmp.Or(q.filled[n.Name], n.Kubelet)
		count, stop := kubelet.Copies(&pod, left)
		q.fill(n.Name, kubelet, &pod, min(count, left-surge))
		left -= count
		if left == 0 {
			r.RunsOut = nil
			break
		}
		r.addShortage(stop)
	}
	slices.SortStableFunc(r.RunsOut, func(a, b Shortage) int { return cmp.Compare(b.Nodes, a.Nodes) })
	r.Fit = t.Replicas - max(0, left-surge)
	if surge > 0 && r.Fit == r.Wanted {
		r.Surge = &Surge{Wanted: surge, Fit: surge - left, Stalls: left == surge && unavailable == 0}
	}
	return r
}

// fill keeps the room of some replicas from the later templates.
func (q *Question) fill(name string, kubelet *admission.Node, pod *node.Pod, count int) {
	if !q.NeedsAllReplicas || len(q.Templates) == 1 {
		return
	}
	for range count {
		kubelet, _ = kubelet.With(pod)
	}
	if q.filled == nil {
		q.filled = map[string]*admission.Node{}
	}
	q.filled[name] = kubelet
}

// isMadeFrom tells whether a running pod has all that a template's pod asks for. The API server may have added more.
func isMadeFrom(running, template *node.Pod) bool {
	isLacking := func(c node.Container) bool {
		i := slices.IndexFunc(running.Containers, func(other node.Container) bool { return other.Name == c.Name && other.Role == c.Role })
		return i < 0 || !includes(running.Containers[i].Requests(), c.Requests())
	}
	switch {
	case template.Guaranteed && !running.Guaranteed,
		template.RequiresAlignment && !running.RequiresAlignment,
		template.InvalidAlignment != "",
		template.OS == corev1.Windows && running.OS != corev1.Windows:
		return false
	}
	return slices.Equal(running.PodLevel, template.PodLevel) && includes(running.Overhead, template.Overhead) &&
		!slices.ContainsFunc(template.Containers, isLacking)
}

func includes(all, some []node.Request) bool {
	return !slices.ContainsFunc(some, func(request node.Request) bool { return node.AmountOf(all, request.Name) != request.Count })
}

func (r *Replicas) addShortage(stop *admission.Rejection) {
	shortage := Shortage{Nodes: 1}
	if stop != nil {
		shortage.Reason = stop.Reason
		shortage.Resources = stop.Short
	}
	for i, known := range r.RunsOut {
		if known.Reason == shortage.Reason && slices.Equal(known.Resources, shortage.Resources) {
			r.RunsOut[i].Nodes++
			return
		}
	}
	r.RunsOut = append(r.RunsOut, shortage)
}
