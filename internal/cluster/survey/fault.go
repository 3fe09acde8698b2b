package survey

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/admission"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/consumer/fingerprint"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/ledger"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// mostGuessed bounds the pods of a node that are tried as the cause of a mismatch. Each try hashes all the others.
const mostGuessed = 32

// fault is a reason not to trust a node's object. The zero fault is none.
type fault struct {
	cause  Cause
	detail string
	pods   []node.PodName
}

// faultOf looks for one. An object's age alone is none, since an idle node may not write for hours.
func (q question) faultOf(m *cluster.Member, kubelet *admission.Node) fault {
	if m.Node != nil && m.Object.Owner != "" && m.Object.Owner != m.Node.UID {
		return fault{cause: Stale, detail: "the object belongs to an earlier Node of this name"}
	}
	match := q.cluster.Fingerprint(m, q.rule).Match
	if readAt := m.Object.ReadAt; match != cluster.Matches && !readAt.IsZero() {
		unseen := m.Named(func(pod *node.Pod) bool {
			return !pod.Finished() && pod.HasStarted() && kubelet.Aligns(pod) && pod.BoundAt.After(readAt) && q.now.Sub(pod.BoundAt) > ledger.OverdueAfter
		})
		if len(unseen) > 0 {
			return fault{Stale, fmt.Sprintf("the object was read %s ago, before the binding of %s", q.now.Sub(readAt).Round(time.Second), Abridge(unseen)), unseen}
		}
	}
	if match != cluster.Differs {
		return fault{}
	}
	detail, pods := explainMismatch(m, q.rule)
	return fault{Mismatch, detail, pods}
}

// explainMismatch finds the pods behind a published fingerprint. A hash cannot be undone, so it tries the likely sets.
func explainMismatch(m *cluster.Member, rule fingerprint.Rule) (string, []node.PodName) {
	published, expected := m.Object.Fingerprint, m.Hashed(rule)
	if fingerprint.Unmatchable(expected) == published {
		if waiting := m.Named(func(pod *node.Pod) bool { return pod.MayHold() && !pod.HasStarted() }); len(waiting) > 0 {
			return "the exporter withholds the match until the kubelet admits " + Abridge(waiting), waiting
		}
		return "the exporter withholds the match, since it is unsure what some pod holds: `kubectl nrt doctor " + m.Name + "` names it", nil
	}
	for _, mode := range []fingerprint.InformerMode{rule.InformerMode, fingerprint.Dedicated, fingerprint.Shared} {
		for _, generation := range []fingerprint.Generation{rule.Generation, fingerprint.V035, fingerprint.Master} {
			if hashed := m.Hashed(fingerprint.Rule{InformerMode: mode, Generation: generation}); fingerprint.Sign(hashed) == published {
				pods := slices.Concat(without(expected, hashed), without(hashed, expected))
				return fmt.Sprintf("the exporter hashes as for informer mode %s and scheduler %s, which makes a difference for %s", mode, generation, Abridge(pods)), pods
			}
		}
	}
	isPublished := func(pods []node.PodName) bool {
		return fingerprint.Sign(pods) == published || fingerprint.Unmatchable(pods) == published
	}
	for _, lacking := range likelyOmissions(m, expected) {
		if len(lacking) > 0 && isPublished(without(expected, lacking)) {
			return "the exporter's fingerprint lacks " + Abridge(lacking), lacking
		}
	}
	others := without(m.Named(func(*node.Pod) bool { return true }), expected)
	for _, extra := range others[:min(len(others), mostGuessed)] {
		if isPublished(append(expected, extra)) {
			return "the exporter's fingerprint has " + extra.String() + ", and the scheduler's does not", []node.PodName{extra}
		}
	}
	return "the pods behind it cannot be found: it may include one that has been deleted", nil
}

// likelyOmissions returns the finished pods, and of those that were bound last each one alone and with all later ones.
func likelyOmissions(m *cluster.Member, expected []node.PodName) [][]node.PodName {
	hashed := sets.New(expected...)
	latestFirst := slices.DeleteFunc(slices.Clone(m.Pods), func(pod *cluster.Pod) bool { return !hashed.Has(pod.Name) })
	slices.SortStableFunc(latestFirst, func(a, b *cluster.Pod) int { return b.BoundAt.Compare(a.BoundAt) })
	omissions := [][]node.PodName{m.Named(func(pod *node.Pod) bool { return pod.Finished() && hashed.Has(pod.Name) })}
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

// Abridge names the first few, and counts the rest.
func Abridge[T string | node.PodName | PodInTheWay](all []T) string {
	var names []string
	for _, name := range all[:min(len(all), MostShown)] {
		names = append(names, fmt.Sprint(name))
	}
	if len(all) <= MostShown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), len(all)-MostShown)
}
