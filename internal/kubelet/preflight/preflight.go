// Package preflight tells what the next start of the kubelet would do. It is pure: no clock, logger or client.
//
// Two things can go wrong. The kubelet may refuse to start, which the package startup judges. If it does start, it
// admits every pod again and kills those that no longer pass, which admission.Restart judges. Check, in this file, puts
// the two together.
package preflight

import (
	"fmt"
	"slices"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/admission"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/startup"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// Question is the start that is asked about. The zero Question is a restart with the files that are on the node.
type Question struct {
	startup.Candidate
	// Reboot asks about a start after which no container runs, and no device plugin has registered.
	Reboot bool
}

// Check answers a question for one node.
func Check(report *node.Report, question Question) Result {
	running := startup.Running(report.Reading)
	next, notes := startup.Next(report.Reading, question.Candidate)
	start := startup.Check(report, running, next)
	result := Result{
		Changes:    startup.Changes(running, next),
		Casualties: []Casualty{},
		Reboot:     question.Reboot,
		Notes:      notes,
	}
	if len(start.Obstacles) > 0 {
		result.Obstacle = spellObstacles(start.Obstacles)
		return result
	}
	result.Unjudged = slices.Concat(start.Unjudged, unseenFiles(report.Reading, question), podsInDoubt(report))
	if question.Reboot && next.Policy.Memory == node.MemoryStatic {
		result.Unjudged = append(result.Unjudged,
			"whether each zone has exactly the same memory and hugepages after the reboot, which "+string(node.MemoryFile)+" demands")
	}
	restart := admission.Start{Policy: next.Policy, ReservedCPUs: start.ReservedCPUs, IsReboot: question.Reboot}
	for _, c := range admission.Restart(report, restart) {
		result.Casualties = append(result.Casualties, Casualty{c.Pod, c.Verdict == admission.Rejected, c.Reason, c.Container, c.Detail})
	}
	result.Casualties = withUnmatchedPods(report.Reading, result.Casualties)
	result.Casualties = withPodsBeyond(startup.Allocatable(report.Reading.Machine, running, next), report, result.Casualties)
	slices.SortFunc(result.Casualties, func(a, b Casualty) int { return a.Pod.Compare(b.Pod) })
	return result
}

// StateObstacle says why the kubelet would not start again even without any change, or returns "" if nothing shows that.
func StateObstacle(report *node.Report) string {
	if obstacles := startup.CheckState(report); len(obstacles) > 0 {
		return spellObstacles(obstacles)
	}
	return ""
}

// unseenFiles names the files of the kubelet in which a change may wait unnoticed.
func unseenFiles(reading *node.Reading, question Question) []string {
	switch config := reading.Config; {
	case config != nil && config.Unread != "":
		return []string{"the kubelet's files, since not all were read: " + config.Unread}
	case reading.AsksConfigz() && question.IsEmpty():
		return []string{"a change that may wait in the kubelet's files, since the exporter asks /configz: " +
			"give it with --config or --drop-in"}
	}
	return nil
}

func podsInDoubt(report *node.Report) (unjudged []string) {
	for _, pod := range report.Pods {
		switch {
		case pod.Doubt != node.NoDoubt:
			unjudged = append(unjudged, fmt.Sprintf("pod %s, since what it holds is in doubt", pod.Name))
		case pod.Object == nil && pod.Name != node.PodName{} && len(pod.Holdings) > 0:
			unjudged = append(unjudged, fmt.Sprintf("pod %s, since no Pod object tells what it requests", pod.Name))
		}
	}
	return unjudged
}

// withUnmatchedPods adds the pods that the kubelet rejects for the Node's labels. A pod that was only at risk is then
// certain to die.
func withUnmatchedPods(reading *node.Reading, casualties []Casualty) []Casualty {
	for _, name := range reading.UnmatchedPods {
		if pod := reading.PodObject(name); pod == nil || pod.Finished() {
			continue
		}
		casualties = slices.DeleteFunc(casualties, func(c Casualty) bool { return c.Pod == name && !c.IsCertain })
		if !slices.ContainsFunc(casualties, func(c Casualty) bool { return c.Pod == name }) {
			const detail = "its nodeSelector or node affinity no longer matches the Node's labels"
			casualties = append(casualties, Casualty{Pod: name, IsCertain: true, Reason: "NodeAffinity", Detail: detail})
		}
	}
	return casualties
}

// withPodsBeyond adds the pods that a lower allocatable has no room for. The kubelet admits the oldest pods first.
// None of them is certain to die, since it may admit them before its Node has the lower amounts.
func withPodsBeyond(allocatable []node.Request, report *node.Report, casualties []Casualty) []Casualty {
	var pods []*node.Pod
	for _, pod := range report.Pods {
		if pod.Object != nil && pod.Live() {
			pods = append(pods, pod.Object)
		}
	}
	slices.SortStableFunc(pods, func(a, b *node.Pod) int { return a.BoundAt.Compare(b.BoundAt) })
	for _, amount := range allocatable {
		for _, pod := range pods[firstBeyond(amount, pods):] {
			isNamed := slices.ContainsFunc(casualties, func(c Casualty) bool { return c.Pod == pod.Name })
			if !isNamed && node.AmountOf(pod.Requests(), amount.Name) > 0 {
				detail := "the pods request more than the Node's allocatable would be, and this is one of the youngest"
				casualties = append(casualties, Casualty{Pod: pod.Name, Reason: admission.OutOf(amount.Name), Detail: detail})
			}
		}
	}
	return casualties
}

// firstBeyond returns the index of the first pod that may find too little of an amount left, or the number of pods.
func firstBeyond(amount node.Request, oldestFirst []*node.Pod) int {
	for _, pod := range oldestFirst {
		amount.Count -= node.AmountOf(pod.Requests(), amount.Name)
		if amount.Count < 0 {
			// The times are whole seconds, so the order within one second is not known.
			return slices.IndexFunc(oldestFirst, func(other *node.Pod) bool { return other.BoundAt.Equal(pod.BoundAt) })
		}
	}
	return len(oldestFirst)
}
