package cluster

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/health"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/nrt/fingerprint"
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
	return Inspector{s, rule, now, slices.ContainsFunc(s.NodeInfos(), func(n *NodeInfo) bool { return n.Exporter() != nil })}
}

// Findings returns a node's faults. What an exporter has published counts only while it keeps its object up to date.
func (i Inspector) Findings(n *NodeInfo) []health.Finding {
	if outdated, _ := i.Outdated(n); outdated.Fault != "" {
		return []health.Finding{outdated}
	}
	if n.Object == nil {
		return []health.Finding{{Fault: health.NoObject, IsFailure: true, Detail: "no scheduler can check its zones"}}
	}
	findings := slices.Clone(n.Object.Status.Findings)
	// This is read from the Node and the object's zones, so it works with another project's exporter too.
	if !slices.ContainsFunc(findings, func(f health.Finding) bool { return f.Fault == health.DeadDevicePlugin }) {
		listed := n.Object.Listed()
		findings = append(findings, health.DeadPlugins(n.Kubelet().Inventory, listed, listed)...)
	}
	// An exporter makes its fingerprint differ on purpose while a pod is in doubt, and reports that itself if it lasts.
	differs := len(findings) == 0 && i.source.Fingerprint(n, i.rule).Match == Differs
	if differs && n.Object.Fingerprint != fingerprint.Unmatchable(n.Hashed(i.rule)) {
		findings = append(findings, health.Finding{
			Fault: health.FingerprintDiffers, Detail: "it is not the hash of the pods that the API shows",
		})
	}
	return findings
}

// Outdated returns why a node's numbers are known to be old, and the pods that show it. It returns the zero Finding if they are not.
// An object's age alone proves nothing, since an idle node may not write for hours.
func (i Inspector) Outdated(n *NodeInfo) (health.Finding, []node.PodName) {
	failure := func(fault health.Fault, detail string) health.Finding {
		return health.Finding{Fault: fault, IsFailure: true, Detail: detail}
	}
	exporter := n.Exporter()
	expectsPod := !i.source.HidesPods && (i.hasExporterPods || n.Object != nil && n.Object.Status.PodPrefix != "")
	switch {
	case exporter == nil && expectsPod && n.Object == nil:
		return failure(health.NoExporter, "the node has no exporter pod, and no object"), nil
	case exporter == nil && expectsPod:
		return failure(health.NoExporter, "the node has no exporter pod, so its object no longer changes"), nil
	case exporter != nil && !exporter.IsReady:
		return failure(health.ExporterNotReady, "pod "+exporter.Name.String()+" is "+string(exporter.Phase)+", and not ready"), nil
	case n.Object == nil:
		return health.Finding{}, nil
	case n.Lag().Obsolete != "":
		return failure(health.StaleObject, n.Lag().Obsolete), nil
	}
	if version, isBehind := i.source.behind[n.Name]; isBehind && version == n.ObjectVersion {
		ended := n.endedHolders()
		return failure(health.StaleObject, "the object still counts "+units.Abridge(ended)+", which has ended"), ended
	}
	readAt := n.Object.ReadAt
	var unseen []node.PodName
	for _, pod := range n.Lag().Unaccounted {
		if !readAt.IsZero() && pod.BoundAt.After(readAt) && i.now.Sub(pod.BoundAt) > node.OverdueAfter && pod.HasStarted() {
			unseen = append(unseen, pod.Name)
		}
	}
	if len(unseen) > 0 {
		return failure(health.StaleObject, fmt.Sprintf("the object was read at %s, before the binding of %s",
			readAt.UTC().Format(time.RFC3339), units.Abridge(unseen))), unseen
	}
	return health.Finding{}, nil
}

// endedHolders returns the finished pods that the object still counts.
func (n *NodeInfo) endedHolders() []node.PodName {
	return n.Named(func(pod *node.Pod) bool { return n.Object != nil && pod.Finished() && n.Object.Lists(pod) })
}

// findBehind notes the objects that go on counting a finished pod. A single list cannot tell that from a write
// which is just about to come.
func (s *Source) findBehind(ctx context.Context, client *Client) {
	suspects := slices.DeleteFunc(s.NodeInfos(), func(n *NodeInfo) bool { return len(n.endedHolders()) == 0 })
	if len(suspects) == 0 || !backoff.Sleep(ctx, catchesUpWithin) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	s.behind = map[string]string{}
	for _, n := range suspects[:min(len(suspects), mostRechecked)] {
		if object, err := client.Object(ctx, n.Name); err == nil {
			s.behind[n.Name] = object.ResourceVersion
		}
	}
}
