package snapshot

import (
	"cmp"
	"context"
	"time"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/consumer"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/config"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/ledger"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/source"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/source/kube"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/backoff"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/version"
	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/nrtupdater"
)

const (
	// usualPatience covers an admission or a pod's end that is under way. startPatience covers a starting kubelet.
	usualPatience = 2 * time.Second
	startPatience = ledger.OverdueAfter
	scanGap       = 250 * time.Millisecond
	// kubeletPatience covers a call that the kubelet's rate limit refused.
	kubeletPatience = 500 * time.Millisecond
)

// Camera takes snapshots of the node that it runs on, with the daemon's own scanner.
type Camera struct {
	cfg     *config.Config
	scanner *source.Scanner
	// api is nil if apiErr is not.
	api    *kube.Client
	apiErr error
	// Waiting, if set, is told once why a snapshot takes its time.
	Waiting func(why string)
}

// NewCamera prepares for the node of cfg. It works without an API server.
func NewCamera(cfg *config.Config) (*Camera, error) {
	c := &Camera{cfg: cfg}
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
func (c *Camera) Close() error {
	if c.api != nil {
		c.api.Close()
	}
	return c.scanner.Close()
}

// API returns the API server's client, or why there is none.
func (c *Camera) API() (*kube.Client, error) {
	return c.api, c.apiErr
}

// Policy reads the kubelet's policies, which works while the kubelet does not.
func (c *Camera) Policy(ctx context.Context) (node.Policy, error) {
	var nodes []kube.Node
	if c.api != nil && c.cfg.Configz == source.ConfigzOfNode {
		nodes = c.api.View(c.cfg.NodeName).Node.Fetch(ctx).Items
	}
	return c.scanner.Policy(ctx, nodes)
}

// Take returns a snapshot, and the stored object if there is one to be had.
// It gives a pod in doubt a moment to settle, and a starting kubelet some longer. The History tells what is left.
func (c *Camera) Take(ctx context.Context) (*Snapshot, *v1alpha2.NodeResourceTopology, error) {
	return c.TakeWithin(ctx, usualPatience)
}

// TakeWithin is Take with another wait for the pods in doubt.
func (c *Camera) TakeWithin(ctx context.Context, patience time.Duration) (*Snapshot, *v1alpha2.NodeResourceTopology, error) {
	s := &Snapshot{Kind: kind, Version: formatVersion, Exporter: version.String(), Node: c.cfg.NodeName, Settings: Settings{c.cfg.Profile(), c.cfg.Exclusions()}}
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
		s.Missing = append(s.Missing, "Pod objects, so finished pods are not told apart, and the fingerprint is taken from the kubelet's list: "+podsErr.Error())
	} else if cluster.Node.Status == kube.Current && len(cluster.Node.Items) == 0 {
		s.Missing = append(s.Missing, "a Node named "+s.Node+", so its pods are not found: is --hostname right?")
	}
	s.Missing = append(s.Missing, c.scanner.Warnings()...)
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

// recall takes from the stored object what the daemon would.
func (c *Camera) recall(ctx context.Context, s *Snapshot) *v1alpha2.NodeResourceTopology {
	stored, err := nrtupdater.New(c.api, s.Node).Stored(ctx)
	if err != nil {
		s.Missing = append(s.Missing, "the stored object, so devices whose plugin has failed are not shown: "+err.Error())
	} else if stored != nil {
		s.Published = consumer.Devices(stored.Zones)
		c.scanner.RecallPolicy(consumer.Policy(stored))
	}
	return stored
}

// settle scans until there is nothing to wait for.
func (c *Camera) settle(ctx context.Context, s *Snapshot, cluster kube.ViewState, patience time.Duration) error {
	books, began, told := ledger.New(), time.Now(), false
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
		statement := books.Update(reading)
		s.Reading = reading
		s.History = books.History(statement)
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

// reasonToWait passes over doubts that arose after the first reading, since a busy node always has some.
func reasonToWait(s *ledger.Statement, firstRead time.Time, patience time.Duration) string {
	waited := s.Reading.At.Sub(firstRead)
	if s.Incomplete != nil && waited < startPatience {
		return s.Incomplete.Error()
	}
	for _, pod := range s.Pods {
		if pod.Doubt != ledger.NoDoubt && !pod.DoubtSince.After(firstRead) && !pod.IsOverdue(s.Reading.At) && waited < patience {
			return "pod " + pod.Name.String() + " is in doubt: " + pod.Doubt.Explain()
		}
	}
	return ""
}
