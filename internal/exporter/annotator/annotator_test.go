package annotator

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/accounting"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/ledger"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node/nodetest"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/testfiles"
)

// rig is a running annotator on a node whose pods each hold one CPU.
type rig struct {
	*Annotator
	t       *testing.T
	reading *node.Reading

	sync.Mutex
	patches map[string]int
	log     strings.Builder
}

func newRig(t *testing.T, answer func(ctx context.Context, pod string) error, pods ...string) *rig {
	r := &rig{t: t, reading: nodetest.Idle(0), patches: map[string]int{}}
	for i, name := range pods {
		nodetest.AddPod(r.reading, name, corev1.PodRunning, node.Resources{CPUs: []int{i + 1}})
		r.reading.PodObjects[i].Metadata = node.Metadata{UID: types.UID(name), ResourceVersion: "1"}
	}
	r.Annotator = New(slog.New(slog.NewTextHandler(&r.log, nil)),
		func(ctx context.Context, pod node.PodName, _ types.UID, _ node.Annotations) (string, error) {
			r.Lock()
			r.patches[pod.Name]++
			r.Unlock()
			return "2", answer(ctx, pod.Name)
		})
	go r.Run(t.Context())
	return r
}

// publish hands over a report, and returns the patches of a pod once some time has passed.
func (r *rig) publish(wait time.Duration, pod string) int {
	report := accounting.Build(ledger.New().Update(r.reading), accounting.Exclusions{})
	_, err := r.Publish(r.t.Context(), &exporter.Cycle{Report: report})
	testfiles.Must(r.t, err)
	time.Sleep(wait)
	synctest.Wait()
	r.Lock()
	defer r.Unlock()
	return r.patches[pod]
}

func TestPatchIsRepeatedOnlyOnceTheWatchShowsItUndone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, func(context.Context, string) error { return nil }, "app")
		r.publish(time.Minute, "app")
		if patches := r.publish(time.Minute, "app"); patches != 1 {
			t.Errorf("%d patches before the watch has brought the first", patches)
		}
		r.reading.PodObjects[0].Metadata.ResourceVersion = "3"
		if patches := r.publish(0, "app"); patches < 2 {
			t.Error("the removed annotation is not restored")
		}
	})
}

func TestPatchThatHangsOrFailsDelaysNoOtherPod(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, func(ctx context.Context, pod string) error {
			switch pod {
			case "a-hangs":
				<-ctx.Done()
			case "b-fails":
				return errors.New("503")
			}
			return nil
		}, "a-hangs", "b-fails", "c-works")
		if patches := r.publish(0, "c-works"); patches != 1 {
			t.Errorf("%d patches of the pod that works", patches)
		}
		if patches := r.publish(time.Hour, "b-fails"); patches < 120 || patches > 400 || r.patches["a-hangs"] != 1 {
			t.Errorf("patches in an hour: %v", r.patches)
		}
		if lines := strings.Count(r.log.String(), "\n"); lines == 0 || lines > 2 {
			t.Errorf("the log has %d lines:\n%s", lines, &r.log)
		}
	})
}
