package accounting

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// NeedsState tells whether the state files can change the numbers of a reading.
// Parsing them takes as long as the rest of a scan, so a scan may go without where they cannot.
func NeedsState(r *node.Reading) bool {
	for pod := range r.Pods() {
		if usesState(pod) {
			return true
		}
	}
	return false
}

func usesState(pod node.Pair) bool {
	if pod.Object == nil || pod.Object.Finished() {
		return false
	}
	return pod.Object.MayHideHoldings() || pod.Listed == nil && pod.Object.Phase != corev1.PodPending
}

func holdingsOf(in Input) []Pod {
	pods := make([]Pod, 0, max(len(in.Reading.Objects), len(in.Reading.Listed)))
	for seen := range in.Reading.Pods() {
		pod := Pod{Pair: seen, Excluded: in.Settings.excludes(seen.Name)}
		held := seen.Listed
		if i := slices.IndexFunc(in.Verdict.Lost, func(lost node.PodResources) bool { return lost.Name == seen.Name }); i >= 0 {
			held, pod.Lost = &in.Verdict.Lost[i], true
		}
		if held != nil && seen.Live() {
			pod.hold(Holding{Resources: held.Shared})
			for _, container := range held.Containers {
				pod.hold(Holding{Container: container.Name, Resources: container.Resources})
			}
		}
		if usesState(seen) {
			pod.holdHidden(in.Reading.State.Pods[seen.Object.UID])
		}
		pods = append(pods, pod)
	}
	return pods
}

func (p *Pod) hold(holding Holding) {
	if !holding.Empty() {
		p.Holdings = append(p.Holdings, holding)
	}
}

// holdHidden adds the state files' entries for the containers that List shows nothing of.
// An init container's CPUs and devices overlap the app's, which is harmless since both count by id.
// Its memory entry is only what it holds beyond the app's.
func (p *Pod) holdHidden(entries []node.ContainerResources) {
	for _, entry := range entries {
		if !slices.ContainsFunc(p.Holdings, func(h Holding) bool { return h.Container == entry.Name }) {
			p.hold(Holding{Container: entry.Name, Hidden: true, Resources: entry.Resources})
		}
	}
}
