package fit

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/screen"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/admission"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/workload/manifest"
)

// Replicas tells how many of a template's pods fit, on one node or on all.
type Replicas struct {
	Wanted int `json:"wanted"`
	// Fit includes Running, which are those of the workload's pods that are there already.
	Fit     int `json:"fit"`
	Running int `json:"running"`
	// Surge is set for a Deployment whose replicas all fit.
	Surge *Surge `json:"surge,omitempty"`
	// RunsOut is set unless all of these fit. The most common shortage comes first.
	RunsOut []Shortage `json:"runsOut,omitempty"`
}

// Surge is the pods that a rollout starts before it ends old ones.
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

func countOnNode(inventory *node.Inventory, t manifest.Template) *Replicas {
	running := 0
	for _, tenant := range inventory.Tenants {
		if t.Owns(tenant.Name) {
			running++
		}
	}
	return CountReplicas(t, running, []*admission.Node{admission.New(inventory)})
}

// CountReplicas fills the kubelets one after another. running is how many of the replicas are there already.
func CountReplicas(t manifest.Template, running int, kubelets []*admission.Node) *Replicas {
	if t.Replicas == 0 {
		return nil
	}
	var surge, unavailable int
	if t.Rollout != nil {
		surge, unavailable = t.Rollout.Limits(t.Replicas)
	}
	r := &Replicas{Wanted: t.Replicas, Running: min(running, t.Replicas)}
	pod := node.TrimPod(t.Pod)
	left := t.Replicas - r.Running + surge
	for _, kubelet := range kubelets {
		count, stop := kubelet.Copies(&pod, left)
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

// Print says nothing of a single replica, which the verdict has covered, unless its rollout lacks room.
func (r *Replicas) Print(out screen.Screen) {
	if r == nil || r.Wanted == 1 && (r.Surge == nil || r.Surge.Fit == r.Surge.Wanted) {
		return
	}
	count := fmt.Sprintf("Replicas: %d of %d fit", r.Fit, r.Wanted)
	if r.Running > 0 {
		count += fmt.Sprintf(", counting %d that are there already", r.Running)
	}
	var lines []string
	if s := r.Surge; s != nil && s.Fit < s.Wanted {
		lines = append(lines, s.advice())
	}
	for _, shortage := range r.RunsOut {
		lines = append(lines, shortage.sentence())
	}
	out.Section(count)
	for _, line := range lines {
		out.Line(screen.Yellow, "- "+line)
	}
}

func (s Surge) advice() string {
	lack := fmt.Sprintf("A rollout has room for %d of its surge of %s", s.Fit, screen.Count(s.Wanted, "pod"))
	switch {
	case s.Stalls:
		return lack + ", and may end none first, so it would never finish. Set maxSurge: 0 and maxUnavailable: 1."
	case s.Fit == 0:
		return lack + ". Set maxSurge: 0."
	}
	return fmt.Sprintf("%s. Set maxSurge: %d.", lack, s.Fit)
}

func (s Shortage) sentence() string {
	where := "On " + screen.Count(s.Nodes, "node")
	var names []string
	for _, name := range s.Resources {
		names = append(names, string(name))
	}
	switch {
	case s.Reason == "":
		return where + ", one more may or may not fit."
	case names == nil:
		return fmt.Sprintf("%s, one more would get %s.", where, s.Reason)
	}
	return fmt.Sprintf("%s, what runs out first is %s: one more would get %s.", where, strings.Join(names, " and "), s.Reason)
}
