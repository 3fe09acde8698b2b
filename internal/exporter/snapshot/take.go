package snapshot

import (
	"cmp"
	"context"
	"time"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/config"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/ledger"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/source"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/source/kube"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/nrt"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/backoff"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/version"
	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/nrtupdater"
)

const (
	// usualPatience is long enough for the admission or the end of a pod to finish, and startPatience for a kubelet to
	// start.
	usualPatience = 2 * time.Second
	startPatience = node.OverdueAfter
	scanGap       = 250 * time.Millisecond
	// kubeletPatience is how long a failed call is retried, since the kubelet's rate limit may have refused it.
	kubeletPatience = 500 * time.Millisecond
)

// Collector takes snapshots of the node that it runs on, with the daemon's own scanner.
type Collector struct {
	cfg     *config.Config
	scanner *source.Scanner
	// Either api or apiErr is set.
	api    *kube.Client
	apiErr error
	// Waiting, if set, is called once with the reason when a snapshot takes more than a second.
	Waiting func(why string)
}

// NewCollector prepares for the node of cfg. It works without an API server.
func NewCollector(cfg *config.Config) (*Collector, error) {
	c := &Collector{cfg: cfg}
	local := *cfg
	c.api, c.apiErr = kube.Connect(cfg.Kubeconfig, "")
	if c.apiErr != nil {
		local.Configz = ""
	}
	options, err := local.Scan(c.api)
	c.scanner = source.New(options)
	return c, err
}

// Close drops the connections.
func (c *Collector) Close() error {
	if c.api != nil {
		c.api.Close()
	}
	return c.scanner.Close()
}

// API returns the API server's client, or why there is none.
func (c *Collector) API() (*kube.Client, error) {
	return c.api, c.apiErr
}

// Policy reads the kubelet's policies. It does not need a running kubelet, unless they come from /configz.
func (c *Collector) Policy(ctx context.Context) (node.Policy, error) {
	var nodes []kube.Node
	if c.api != nil && c.cfg.Configz == source.ConfigzOfNode {
		nodes = c.api.View(c.cfg.NodeName).Node.Fetch(ctx).Items
	}
	return c.scanner.Policy(ctx, nodes)
}

// Take returns a snapshot, and the node's stored object if it can be read. It waits briefly for pods that are being
// admitted, and longer for a kubelet that is starting. The snapshot's History has what was still unsettled after that.
func (c *Collector) Take(ctx context.Context) (*Snapshot, *v1alpha2.NodeResourceTopology, error) {
	return c.TakeWithin(ctx, usualPatience)
}

// TakeWithin is Take, but waits up to patience for the pods in doubt.
func (c *Collector) TakeWithin(ctx context.Context, patience time.Duration) (*Snapshot, *v1alpha2.NodeResourceTopology, error) {
	s := &Snapshot{Kind: kind, Version: formatVersion, Exporter: version.String(), Node: c.cfg.NodeName,
		Settings: Settings{c.cfg.Profile(), c.cfg.Exclusions()}}
	cluster, podsErr := kube.NoView(), c.apiErr
	var stored *v1alpha2.NodeResourceTopology
	if c.api != nil {
		pods := c.api.View(s.Node).Pods.Fetch(ctx)
		podsErr = pods.Err
		if pods.Status != kube.Failing {
			cluster.Pods = pods
			cluster.Node = c.api.View(s.Node).Node.Fetch(ctx)
			stored = c.recall(ctx, s)
		}
	}
	if err := c.settle(ctx, s, cluster, patience); err != nil {
		return nil, nil, err
	}

	if podsErr != nil {
		s.Missing = append(s.Missing,
			"Pod objects, so finished pods are not told apart, and the fingerprint is taken from the kubelet's list: "+podsErr.Error())
	} else if cluster.Node.Status == kube.Current && len(cluster.Node.Items) == 0 {
		s.Missing = append(s.Missing, "a Node named "+s.Node+", so its pods are not found: is --hostname right?")
	}
	s.Missing = append(s.Missing, c.scanner.Warnings()...)
	if podsErr == nil && len(cluster.Node.Items) > 0 {
		var err error
		s.Reading.UnmatchedPods, err = unmatchedPods(ctx, c.api, s.Node)
		if err != nil {
			s.Missing = append(s.Missing, "the Node's labels, so pods that no longer match them are not known: "+err.Error())
		}
	}
	if c.cfg.DRADevices && c.api != nil {
		offered, err := c.api.DRADevices(ctx, s.Node)
		s.DRADevices = node.WithHolders(offered, s.Reading.Listed)
		if err != nil {
			s.Missing = append(s.Missing, "ResourceSlices, so the devices of DRA drivers are not shown: "+err.Error())
		}
	}
	for _, n := range cluster.Node.Items {
		for _, amount := range n.Allocatable {
			s.NodeResources = append(s.NodeResources, amount.Name)
		}
		if c.cfg.OwnedByNode {
			s.Owner = n.UID
		}
	}
	return s, stored, nil
}

// recall reads the stored object, and takes its device names and policy as the daemon does at its start.
func (c *Collector) recall(ctx context.Context, s *Snapshot) *v1alpha2.NodeResourceTopology {
	stored, err := nrtupdater.New(c.api, s.Node).Stored(ctx)
	if err != nil {
		s.Missing = append(s.Missing, "the stored object, so devices whose plugin has failed are not shown: "+err.Error())
	} else if stored != nil {
		s.Published = nrt.Devices(stored.Zones)
		c.scanner.RecallPolicy(nrt.Policy(stored))
	}
	return stored
}

// settle scans the node again and again, until reasonToWait has none.
func (c *Collector) settle(ctx context.Context, s *Snapshot, cluster kube.ViewState, patience time.Duration) error {
	holdings := ledger.New()
	began := time.Now()
	told := false
	var firstRead time.Time
	var outage backoff.Outage
	for {
		reading, err := c.scanner.Scan(ctx, cluster)
		if err != nil {
			delay := outage.Fail()
			if outage.Length() > kubeletPatience || !backoff.Sleep(ctx, delay) {
				return err
			}
			continue
		}
		outage.End()
		statement := holdings.Update(reading)
		s.Reading = reading
		s.History = holdings.History(statement)
		firstRead = cmp.Or(firstRead, reading.At)
		why := reasonToWait(statement, firstRead, patience)
		if why == "" {
			return nil
		}
		if !told && c.Waiting != nil && time.Since(began) > time.Second {
			c.Waiting(why)
			told = true
		}
		if !backoff.Sleep(ctx, scanGap) {
			return ctx.Err()
		}
		if cluster.Pods.Status == kube.Current {
			cluster.Pods = c.api.View(s.Node).Pods.Fetch(ctx)
			if cluster.Pods.Err != nil {
				return cluster.Pods.Err
			}
		}
	}
}

// reasonToWait says why another scan may give a better snapshot, or returns "". It ignores pods that came into doubt after
// the first scan, because on a busy node the wait would never end.
func reasonToWait(s *ledger.Statement, firstRead time.Time, patience time.Duration) string {
	waited := s.Reading.At.Sub(firstRead)
	if s.Incomplete != nil && waited < startPatience {
		return s.Incomplete.Error()
	}
	for _, pod := range s.Pods {
		if pod.Doubt != node.NoDoubt && !pod.DoubtSince.After(firstRead) && !pod.IsOverdue(s.Reading.At) && waited < patience {
			return "pod " + pod.Name.String() + " is in doubt: " + pod.Doubt.Explain()
		}
	}
	// The CPU manager moves CPUs between its shared pool and a container in two writes. A reading that falls between
	// them would have preflight say that the kubelet cannot start.
	if len(s.LeakedCPUs) > 0 && waited < min(patience, usualPatience) {
		return "the CPU manager's state file lacks some CPUs"
	}
	return ""
}
