// Package annotator keeps each pod's two annotations equal to what the pod holds, for the KAI Scheduler. Start with
// Annotator.Run. The values come from nrt.Annotations.
//
// It runs beside the loop and never makes it wait, so a slow or refused patch does not delay the object.
package annotator

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/nrt"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/backoff"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/logging"
)

// patchesAtOnce lets a burst of pods through quickly, and keeps one slow patch from holding up the others.
const patchesAtOnce = 8

// Patch sets a pod's annotations. It returns the pod's new resourceVersion.
type Patch func(ctx context.Context, pod node.PodName, uid types.UID, value node.Annotations) (string, error)

// Annotator patches the pods whose annotation differs from the latest report.
type Annotator struct {
	patch   Patch
	reports chan *node.Report
	results chan result

	// pods has the pods that were patched, or are about to be.
	pods     map[types.UID]*progress
	inFlight int
	// isFailing keeps the log to one line for each outage, however many pods it touches.
	isFailing bool
	log       *slog.Logger
	rivals    logging.Warnings
}

// progress is how far one pod's annotation has come.
type progress struct {
	inFlight bool
	// written is the last value that was stored, and version is the pod's resourceVersion after that.
	written node.Annotations
	version string
	rival   *backoff.Rival
	// Each pod has a backoff of its own, so that one whose patches are refused does not delay the others.
	outage  backoff.Outage
	retryAt time.Time
}

type result struct {
	uid     types.UID
	value   node.Annotations
	version string
	err     error
}

// New returns an annotator that is not running yet.
func New(log *slog.Logger, patch Patch) *Annotator {
	return &Annotator{
		patch: patch, reports: make(chan *node.Report, 1), results: make(chan result, patchesAtOnce), pods: map[types.UID]*progress{},
		log: log, rivals: logging.Warnings{Log: log},
	}
}

// Publish replaces the report that Run works from. It never blocks.
func (a *Annotator) Publish(_ context.Context, c *exporter.Cycle) (exporter.Due, error) {
	select {
	case <-a.reports:
	default:
	}
	a.reports <- c.Report
	return exporter.Due{}, nil
}

// Run patches until ctx ends.
func (a *Annotator) Run(ctx context.Context) {
	var patches sync.WaitGroup
	defer patches.Wait()
	var wanted []annotation
	var alarm <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case report := <-a.reports:
			wanted = a.differences(report)
		case r := <-a.results:
			a.finish(r)
		case <-alarm:
		}
		alarm = nil
		if dueAt := a.start(ctx, wanted, &patches); !dueAt.IsZero() {
			alarm = time.After(time.Until(dueAt))
		}
	}
}

// annotation is a value that a pod lacks.
type annotation struct {
	pod   *node.Pod
	value node.Annotations
}

// differences returns the annotations that differ from the report. It also forgets the pods that are gone.
func (a *Annotator) differences(report *node.Report) []annotation {
	var wanted []annotation
	var rivals []string
	remaining := make(map[types.UID]*progress, len(a.pods))
	for _, pod := range report.Pods {
		if pod.Object == nil {
			continue
		}
		if value := nrt.Annotations(report, pod); value != pod.Object.Metadata.Annotations {
			wanted = append(wanted, annotation{pod.Object, value})
		}
		p := a.pods[pod.Object.Metadata.UID]
		if p == nil {
			continue
		}
		remaining[pod.Object.Metadata.UID] = p
		if p.rival.IsActive(time.Now()) {
			rivals = []string{
				fmt.Sprintf("another agent keeps overwriting the annotation %s: turn off KAI's numaPlacementExporter",
					node.PlacementAnnotation),
			}
		}
	}
	a.pods = remaining
	a.rivals.Set(rivals...)
	return wanted
}

// start sends the patches that may go now, and returns when the next one may.
func (a *Annotator) start(ctx context.Context, wanted []annotation, patches *sync.WaitGroup) (dueAt time.Time) {
	now := time.Now()
	for _, w := range wanted {
		uid := w.pod.Metadata.UID
		if a.pods[uid] == nil {
			a.pods[uid] = &progress{rival: backoff.NewRival()}
		}
		p := a.pods[uid]
		isRestore := p.version != "" && p.written == w.value
		// The watch brings our own patch a moment after the API server's reply. Until then the old value is not
		// someone's edit.
		order, err := resourceversion.CompareResourceVersion(w.pod.Metadata.ResourceVersion, p.version)
		if p.inFlight || isRestore && err == nil && order < 0 {
			continue
		}
		at := p.retryAt
		if isRestore {
			at = backoff.Latest(at, p.rival.RestoreAt(now))
		}
		if at.After(now) {
			dueAt = backoff.Earliest(dueAt, at)
			continue
		}
		if a.inFlight == patchesAtOnce {
			break
		}
		p.inFlight = true
		a.inFlight++
		patches.Go(func() {
			version, err := a.patch(ctx, w.pod.Name, uid, w.value)
			a.results <- result{uid, w.value, version, err}
		})
	}
	return dueAt
}

func (a *Annotator) finish(r result) {
	a.inFlight--
	p := a.pods[r.uid]
	if p == nil {
		return
	}
	p.inFlight = false
	if r.err == nil {
		if p.version != "" && p.written == r.value {
			p.rival.Restored(time.Now())
		}
		p.written, p.version, p.retryAt = r.value, r.version, time.Time{}
		p.outage.End()
		a.isFailing = false
		return
	}
	p.retryAt = time.Now().Add(p.outage.After(r.err))
	// A pod that is gone, or whose name has passed to another, leaves with the next report.
	if !a.isFailing && !apierrors.IsNotFound(r.err) && !apierrors.IsConflict(r.err) && !apierrors.IsInvalid(r.err) {
		a.isFailing = true
		a.log.Warn("pods are not annotated, so KAI may offer what they hold", "cause", r.err)
	}
}
