package cluster

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/consumer/fingerprint"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/ledger"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/health"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/backoff"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/units"
)

const (
	// catchesUpWithin is far more than a working exporter needs to publish a pod's end.
	catchesUpWithin = time.Second
	mostRechecked   = 200
)

// Inspector finds what is wrong with each node, from the API alone.
type Inspector struct {
	source *Source
	rule   fingerprint.Rule
	now    time.Time
	// hasExporterPods is false where exporters run outside Kubernetes, or their pods cannot be seen.
	hasExporterPods bool
}

// Inspector returns one for the cluster as it is now.
func (s *Source) Inspector(rule fingerprint.Rule, now time.Time) Inspector {
	return Inspector{s, rule, now, slices.ContainsFunc(s.Members(), func(m *Member) bool { return m.Exporter() != nil })}
}

// Findings returns a node's faults. What an exporter has published counts only while it keeps its object up to date.
func (i Inspector) Findings(m *Member) []health.Finding {
	if outdated, _ := i.Outdated(m); outdated.Fault != "" {
		return []health.Finding{outdated}
	}
	if m.Object == nil {
		return []health.Finding{{Fault: health.NoObject, IsFailure: true, Detail: "no scheduler can check its zones"}}
	}
	findings := slices.Clone(m.Object.Status.Findings)
	// This needs no finding of ours, so it also holds for another exporter.
	if !slices.ContainsFunc(findings, func(f health.Finding) bool { return f.Fault == health.DeadDevicePlugin }) {
		listed := m.Object.Listed()
		findings = append(findings, health.DeadPlugins(m.Kubelet().Inventory, listed, listed)...)
	}
	// An exporter that withholds the match has a pod in doubt, and says so itself if that lasts.
	if len(findings) == 0 && i.source.Fingerprint(m, i.rule).Match == Differs && m.Object.Fingerprint != fingerprint.Unmatchable(m.Hashed(i.rule)) {
		findings = append(findings, health.Finding{Fault: health.FingerprintDiffers, Detail: "scheduler-plugins keeps its own, lower numbers"})
	}
	return findings
}

// Outdated returns why a node's numbers are known to be old, and the pods that show it. The zero Finding is no reason.
// An object's age alone is none, since an idle node may not write for hours.
func (i Inspector) Outdated(m *Member) (health.Finding, []node.PodName) {
	failure := func(fault health.Fault, detail string) health.Finding {
		return health.Finding{Fault: fault, IsFailure: true, Detail: detail}
	}
	exporter := m.Exporter()
	expectsPod := !i.source.HidesPods && (i.hasExporterPods || m.Object != nil && m.Object.Status.PodPrefix != "")
	switch {
	case exporter == nil && expectsPod && m.Object == nil:
		return failure(health.NoExporter, "the node has no exporter pod, and no object"), nil
	case exporter == nil && expectsPod:
		return failure(health.NoExporter, "the node has no exporter pod, so its object no longer changes"), nil
	case exporter != nil && !exporter.IsReady:
		return failure(health.ExporterNotReady, "pod "+exporter.Name.String()+" is "+string(exporter.Phase)+", and not ready"), nil
	case m.Object == nil:
		return health.Finding{}, nil
	case !m.HasOwnObject():
		return failure(health.StaleObject, "the object belongs to an earlier Node of this name"), nil
	}
	if version, isBehind := i.source.behind[m.Name]; isBehind && version == m.ObjectVersion {
		ended := m.endedHolders()
		return failure(health.StaleObject, "the object still counts "+units.Abridge(ended)+", which has ended"), ended
	}
	readAt := m.Object.ReadAt
	unseen := m.Named(func(pod *node.Pod) bool {
		isOverdue := !readAt.IsZero() && pod.BoundAt.After(readAt) && i.now.Sub(pod.BoundAt) > ledger.OverdueAfter
		return isOverdue && !pod.Finished() && pod.HasStarted() && m.Kubelet().Aligns(pod)
	})
	if len(unseen) > 0 && i.source.Fingerprint(m, i.rule).Match != Matches {
		return failure(health.StaleObject, fmt.Sprintf("the object was read at %s, before the binding of %s", readAt.UTC().Format(time.RFC3339), units.Abridge(unseen))), unseen
	}
	return health.Finding{}, nil
}

// endedHolders returns the finished pods that the object still counts.
func (m *Member) endedHolders() []node.PodName {
	return m.Named(func(pod *node.Pod) bool { return m.Object != nil && pod.Finished() && m.Object.Lists(pod) })
}

// findBehind notes the objects that go on counting a finished pod. In one list that may be a moment's lag.
func (s *Source) findBehind(ctx context.Context, client *Client) {
	suspects := slices.DeleteFunc(s.Members(), func(m *Member) bool { return len(m.endedHolders()) == 0 })
	if len(suspects) == 0 || !backoff.Sleep(ctx, catchesUpWithin) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	s.behind = map[string]string{}
	for _, m := range suspects[:min(len(suspects), mostRechecked)] {
		if version, err := client.ObjectVersion(ctx, m.Name); err == nil {
			s.behind[m.Name] = version
		}
	}
}
