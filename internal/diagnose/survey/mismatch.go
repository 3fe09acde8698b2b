package survey

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/nrt/fingerprint"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/units"
)

// mostGuessed bounds the pods of a node that are tried as the cause of a mismatch. Each try hashes all the others.
const mostGuessed = 32

// explainMismatch finds the pods behind a published fingerprint. A hash cannot be undone, so it tries the likely sets.
func explainMismatch(info *cluster.NodeInfo, rule fingerprint.Rule) (string, []node.PodName) {
	published, expected := info.Object.Fingerprint, info.Hashed(rule)
	if fingerprint.Unmatchable(expected) == published {
		if waiting := info.Named(func(pod *node.Pod) bool { return pod.MayHold() && !pod.HasStarted() }); len(waiting) > 0 {
			return "the exporter withholds the match until the kubelet admits " + units.Abridge(waiting), waiting
		}
		return "the exporter withholds the match, since it is unsure what some pod holds: `kubectl nrt doctor " + info.Name +
			"` names it", nil
	}
	for _, mode := range []fingerprint.InformerMode{rule.InformerMode, fingerprint.Dedicated, fingerprint.Shared} {
		for _, generation := range []fingerprint.Generation{rule.Generation, fingerprint.V035, fingerprint.Master} {
			if hashed := info.Hashed(fingerprint.Rule{InformerMode: mode, Generation: generation}); fingerprint.Sign(hashed) == published {
				pods := slices.Concat(without(expected, hashed), without(hashed, expected))
				return fmt.Sprintf("the exporter hashes as for informer mode %s and scheduler %s, which makes a difference for %s",
					mode, generation, units.Abridge(pods)), pods
			}
		}
	}
	isPublished := func(pods []node.PodName) bool {
		return fingerprint.Sign(pods) == published || fingerprint.Unmatchable(pods) == published
	}
	for _, lacking := range likelyOmissions(info, expected) {
		if len(lacking) > 0 && isPublished(without(expected, lacking)) {
			return "the exporter's fingerprint lacks " + units.Abridge(lacking), lacking
		}
	}
	others := without(info.Named(func(*node.Pod) bool { return true }), expected)
	for _, extra := range others[:min(len(others), mostGuessed)] {
		if isPublished(append(expected, extra)) {
			return "the exporter's fingerprint has " + extra.String() + ", and the scheduler's does not", []node.PodName{extra}
		}
	}
	return "the pods behind it cannot be found: it may include one that has been deleted", nil
}

// likelyOmissions returns the finished pods, and of those that were bound last each one alone and with all later ones.
func likelyOmissions(info *cluster.NodeInfo, expected []node.PodName) [][]node.PodName {
	hashed := sets.New(expected...)
	latestFirst := slices.DeleteFunc(slices.Clone(info.Pods), func(pod *cluster.Pod) bool { return !hashed.Has(pod.Name) })
	slices.SortStableFunc(latestFirst, func(a, b *cluster.Pod) int { return b.BoundAt.Compare(a.BoundAt) })
	omissions := [][]node.PodName{info.Named(func(pod *node.Pod) bool { return pod.Finished() && hashed.Has(pod.Name) })}
	latest := sets.New[node.PodName]()
	for _, pod := range latestFirst[:min(len(latestFirst), mostGuessed)] {
		latest.Insert(pod.Name)
		omissions = append(omissions, []node.PodName{pod.Name}, slices.SortedFunc(maps.Keys(latest), node.PodName.Compare))
	}
	return omissions
}

func without(all, some []node.PodName) []node.PodName {
	return slices.DeleteFunc(slices.Clone(all), sets.New(some...).Has)
}
