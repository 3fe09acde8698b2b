package nrtupdater_test

import (
	"context"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/testfiles"
	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/nrtupdater"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/controlplane"
)

func TestOnlyAChangeOutsideTheMetadataCostsARead(t *testing.T) {
	plane, err := controlplane.Start(t.Context(), controlplane.Options{})
	testfiles.Must(t, err)
	t.Cleanup(func() { testfiles.Must(t, plane.Stop()) })
	updater := nrtupdater.New(plane.Core(), "worker")
	// No request can be made with this context.
	ended, end := context.WithCancel(t.Context())
	end()

	for _, edit := range []struct {
		patch      string
		costsARead bool
	}{
		{`{"metadata": {"annotations": {"note": "kept"}}}`, false},
		{`{"zones": [{"name": "node-0", "type": "Node"}]}`, true},
	} {
		_, err := updater.Write(t.Context(), nrtupdater.Content{}, nrtupdater.Stamp{})
		testfiles.Must(t, err)
		patched, err := plane.Topologies().Patch(t.Context(), "worker", types.MergePatchType, []byte(edit.patch), metav1.PatchOptions{})
		testfiles.Must(t, err)
		if !updater.NoticeMetadata(patched.ObjectMeta) {
			t.Errorf("%s passed for the updater's own write", edit.patch)
		}
		if _, err := updater.Stored(ended); (err != nil) != edit.costsARead {
			t.Errorf("after %s, asking for the object gave %v", edit.patch, err)
		}
	}
	written, err := updater.Write(t.Context(), nrtupdater.Content{}, nrtupdater.Stamp{})
	testfiles.Must(t, err)
	if written.Annotations["note"] != "kept" {
		t.Errorf("the writes lost another writer's annotation: %v", written.Annotations)
	}
}
