package fit

import (
	"cmp"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/accounting"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/snapshot"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

func snapshotNotes(taken *snapshot.Snapshot, report *node.Report, pod *corev1.Pod) (notes []string) {
	if taken.Version == 1 {
		notes = append(notes, "The snapshot is of format 1, which has neither the cores nor the CPU manager's options. "+
			"So an SMTAlignmentError or leaked CPUs cannot be ruled out, and the CPU ids may be others.")
	}
	own := node.PodName{Namespace: cmp.Or(pod.Namespace, corev1.NamespaceDefault), Name: pod.Name}
	for _, other := range report.Pods {
		if other.Name == own && other.Live() {
			notes = append(notes, fmt.Sprintf("A pod %s is on the node already. The answer is for a second one beside it.", own))
		}
	}
	if spec := pod.Spec; len(spec.NodeSelector) > 0 || spec.Affinity != nil {
		notes = append(notes, "The pod's nodeSelector and affinity are not checked, since a snapshot has no labels.")
	}
	for _, missing := range taken.Missing {
		notes = append(notes, "Missing: "+missing)
	}
	return notes
}

// uncountedHoldings names the pods that may hold more than the report says, and so may have taken the room that was found.
func uncountedHoldings(report *node.Report) (doubts []string) {
	for _, other := range report.Pods {
		if other.Doubt != node.NoDoubt && other.Doubt != node.Lost {
			doubts = append(doubts, fmt.Sprintf("pod %s, which is in doubt, and may get or hold more than is counted", other.Name))
		}
	}
	for _, name := range accounting.AtRisk(report) {
		doubts = append(doubts, fmt.Sprintf("what the init containers of pod %s hold, since the kubelet's state files cannot be read",
			name))
	}
	return doubts
}

// asNotes turns doubts into sentences, for an answer that is no in any case.
func asNotes(doubts []string) (notes []string) {
	for _, doubt := range doubts {
		notes = append(notes, "It also depends on "+doubt+".")
	}
	return notes
}
