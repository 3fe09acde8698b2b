package fit

import (
	"cmp"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/accounting"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/ledger"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/snapshot"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

func snapshotNotes(taken *snapshot.Snapshot, report *accounting.Report, pod *corev1.Pod) (notes []string) {
	if taken.Version == 1 {
		notes = append(notes, "The snapshot is of format 1, which has neither the cores nor the CPU manager's options. "+
			"So an SMTAlignmentError or leaked CPUs cannot be ruled out, and the CPU ids may be others.")
	}
	own := node.PodName{Namespace: cmp.Or(pod.Namespace, corev1.NamespaceDefault), Name: pod.Name}
	for _, other := range report.Pods {
		if other.Name == own && other.Live() {
			notes = append(notes, fmt.Sprintf("A pod %s is on the node already. The answer is for a second one beside it.", own))
		}
		if other.Doubt != ledger.NoDoubt {
			notes = append(notes, fmt.Sprintf("Pod %s is in doubt, and may get or hold more than is counted.", other.Name))
		}
	}
	for _, name := range report.AtRisk() {
		notes = append(notes, fmt.Sprintf("An init container of pod %s may hold more than is counted, since the kubelet's state files cannot be read.", name))
	}
	for _, missing := range taken.Missing {
		notes = append(notes, "Missing: "+missing)
	}
	return notes
}
