package daemon

import (
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/backoff"
)

func TestReadinessAndConditionsFollowTheCycles(t *testing.T) {
	const yes, no = corev1.ConditionTrue, corev1.ConditionFalse
	starting, reported, failure := &exporter.Cycle{}, &exporter.Cycle{Report: &node.Report{}}, errors.New("refused")
	ready, pod := new(readiness), &conditions{writing: backoff.NewTask()}
	pod.wanted.Store(new(gates))
	for _, step := range []struct {
		what string
		exporter.Outcome
		isReady bool
		gates
	}{
		{"the kubelet is starting", exporter.Outcome{Cycle: starting}, false, gates{}},
		{"the write fails", exporter.Outcome{Cycle: reported, Err: failure, Failed: exporter.Publish}, false, gates{yes, no}},
		{"it works", exporter.Outcome{Cycle: reported, Worked: true}, true, gates{yes, yes}},
		{"an edit crosses the write", exporter.Outcome{Cycle: reported}, true, gates{yes, yes}},
		{"the kubelet fails", exporter.Outcome{Cycle: reported, Err: failure, Failed: exporter.Scan}, false, gates{no, yes}},
		{"it works again", exporter.Outcome{Cycle: reported, Worked: true}, true, gates{yes, yes}},
	} {
		ready.Observe(step.Outcome)
		pod.Observe(step.Outcome)
		if err, got := ready.check(), *pod.wanted.Load(); (err == nil) != step.isReady || got != step.gates {
			t.Errorf("%s: readiness gives %v, and the conditions are %v", step.what, err, got)
		}
	}
}
