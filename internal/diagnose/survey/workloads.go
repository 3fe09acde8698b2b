package survey

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/nrt/fingerprint"
)

// Digest is the answer for many pods. Its JSON is for scripts, so fields are only ever added.
type Digest struct {
	// Entries has the largest first.
	Entries []Entry `json:"entries"`
	// Admitted counts the pods that need no explanation.
	Admitted int `json:"admitted"`
}

// Entry is the pods of one owner that are alike, and have the same fate. Its survey is that of the latest.
type Entry struct {
	Namespace string `json:"namespace"`
	// Owner is KIND/NAME, or empty for pods that have none.
	Owner string   `json:"owner,omitempty"`
	Pods  []string `json:"pods"`
	Survey

	latest *corev1.Pod
}

// Sort puts pods into entries, which have no survey yet.
func Sort(pods []*corev1.Pod) Digest {
	digest := Digest{Entries: []Entry{}}
	index := map[string]int{}
	for _, pod := range pods {
		if _, isAdmitted := OfAdmitted(pod); isAdmitted {
			digest.Admitted++
			continue
		}
		owner := cluster.WorkloadOf(pod)
		if strings.HasPrefix(owner, "Pod/") {
			owner = ""
		}
		key := pod.Namespace + "/" + owner + likenessOf(pod)
		if _, exists := index[key]; !exists {
			index[key] = len(digest.Entries)
			digest.Entries = append(digest.Entries, Entry{Namespace: pod.Namespace, Owner: owner, latest: pod})
		}
		entry := &digest.Entries[index[key]]
		entry.Pods = append(entry.Pods, pod.Name)
		if !pod.CreationTimestamp.Before(&entry.latest.CreationTimestamp) {
			entry.latest = pod
		}
	}
	slices.SortStableFunc(digest.Entries, func(a, b Entry) int { return cmp.Compare(len(b.Pods), len(a.Pods)) })
	return digest
}

// likenessOf is equal for pods that ask for the same, may go to the same nodes, and have come equally far.
func likenessOf(pod *corev1.Pod) string {
	trimmed := node.TrimPod(pod)
	spec := pod.Spec
	// Each pod of a DaemonSet has an affinity for its own node, and so an answer of its own.
	likeness, _ := json.Marshal(struct {
		Containers             []node.Container
		Guaranteed, IsBound    bool
		Scheduler, RejectedFor string
		Priority               *int32
		NodeSelector           map[string]string
		Affinity               *corev1.Affinity
		Tolerations            []corev1.Toleration
	}{trimmed.Containers, trimmed.Guaranteed, spec.NodeName != "", spec.SchedulerName, trimmed.RejectedFor, spec.Priority,
		spec.NodeSelector, spec.Affinity, spec.Tolerations})
	return string(likeness)
}

// Explain gives each entry its survey.
func (d Digest) Explain(ctx context.Context, client *cluster.Client, c *cluster.Source, rule fingerprint.Rule) {
	for i := range d.Entries {
		latest := d.Entries[i].latest
		d.Entries[i].Survey = OfPod(c, rule, latest, Gather(ctx, client, latest))
	}
}
