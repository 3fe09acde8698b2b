package oracle

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/snapshot"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/kubelet/admission"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/nrt"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/testfiles"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/workload/manifest"
	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/nrtupdater"
)

func TestTheObjectGivesTheAnswerOfItsSnapshot(t *testing.T) {
	eachRecorded(t, func(name string, c Case) {
		taken, err := snapshot.Decode(c.Snapshot)
		testfiles.Must(t, err)
		whole, err := manifest.Parse(c.Manifest, manifest.Options{})
		testfiles.Must(t, err)
		pod := node.TrimPod(whole.Templates[0].Pod)
		var bound []*node.Pod
		for _, other := range taken.Report().Pods {
			if other.Object != nil {
				bound = append(bound, other.Object)
			}
		}
		stored := nrt.Read(taken.Content().Object(metav1.ObjectMeta{}, nrtupdater.Stamp{}))
		fromObject := admission.New(stored.Inventory(taken.Reading.NodeAllocatable, bound))

		want := admission.New(taken.Report().Inventory).Admit(&pod)
		if diff := cmp.Diff(want, fromObject.Admit(&pod)); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
		if got := fromObject.Judge(&pod); got.Verdict != want.Verdict || len(want.Rejections) > 0 && got.Reason != want.Rejections[0].Reason {
			t.Errorf("%s: the bare verdict is %+v, want %+v", name, got, want)
		}
	})
}
