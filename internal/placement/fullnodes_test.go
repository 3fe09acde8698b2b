package placement

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
)

func TestSchedulersCandidate(t *testing.T) {
	const full, unschedulable = "0/2 nodes are available: 2 Insufficient cpu.", corev1.PodReasonUnschedulable
	refused := full + ` preemption: admission webhook "victims" denied the request: ` + Refusal(VictimsByZone, "b", "")
	for name, c := range map[string]struct {
		reason, message string
		preemption      cluster.Preemption
		want            string
	}{
		"it has nominated the node":     {unschedulable, full, "", "a"},
		"it has recorded a refusal":     {unschedulable, refused, "", "b"},
		"it has left the gate's node":   {unschedulable, full, cluster.NewPreemption("b", nil), "a"},
		"the gate has preempted there":  {unschedulable, full, cluster.NewPreemption("a", nil), ""},
		"the gate has steered it there": {corev1.PodReasonSchedulerError, Refusal(NoZone, "b", ""), "", ""},
		"it has found no victims":       {unschedulable, full + " preemption: 0/2 nodes are available: 2 No preemption victims found.", "", ""},
		"it waits for a victim":         {unschedulable, full + " preemption: not eligible due to a terminating pod on the nominated node.", "", ""},
	} {
		status := &cluster.Scheduling{NominatedNode: "a", FailureReason: c.reason, FailureMessage: c.message, Preemption: c.preemption}
		if got := SchedulersCandidate(&cluster.Pod{Scheduling: status}); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
