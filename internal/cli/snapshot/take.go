package snapshot

import (
	"context"
	"time"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/config"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/consumer"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/source"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/source/kube"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/backoff"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/version"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/vetting"
	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/nrtupdater"
)

const (
	// patience outlasts every wait that vetting ends by itself.
	patience = vetting.LostAfter + 2*time.Second
	tornGap  = 250 * time.Millisecond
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
	Waiting func(*vetting.Torn)
}

// NewCamera prepares for the node of cfg. It works without an API server.
func NewCamera(cfg *config.Config) (*Camera, error) {
	c := &Camera{cfg: cfg}
	local := *cfg
	if c.api, c.apiErr = kube.Connect(cfg.Kubeconfig, ""); c.apiErr != nil {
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

// Take returns a snapshot, and the stored object if there is one to be had. It waits for a reading that is not torn,
// but returns a torn one in the end: the Verdict tells.
func (c *Camera) Take(ctx context.Context) (*Snapshot, *v1alpha2.NodeResourceTopology, error) {
	pods, node := kube.State[node.Pod]{Status: kube.Failing, Err: c.apiErr}, kube.State[kube.Node]{}
	if c.api != nil {
		pods = c.api.View(c.cfg.NodeName).Pods.Fetch(ctx)
	}
	reachable := pods.Status != kube.Failing
	if reachable {
		node = c.api.View(c.cfg.NodeName).Node.Fetch(ctx)
	}
	s := &Snapshot{Kind: kind, Version: formatVersion, Exporter: version.String(), Node: c.cfg.NodeName}
	if err := c.settle(ctx, s, &pods, node.Items); err != nil {
		return nil, nil, err
	}

	if pods.Err != nil {
		s.Missing = append(s.Missing, "Pod objects, so finished pods and init containers are not told apart, and the fingerprint is taken from the kubelet's list: "+pods.Err.Error())
	} else if node.Status == kube.Current && len(node.Items) == 0 {
		s.Missing = append(s.Missing, "a Node named "+s.Node+", so its pods are not found: is --hostname right?")
	}
	s.Missing = append(s.Missing, c.scanner.Warnings()...)
	for _, n := range node.Items {
		for _, amount := range n.Allocatable {
			s.NodeResources = append(s.NodeResources, amount.Name)
		}
		if c.cfg.OwnedByNode {
			s.Owner = n.UID
		}
	}
	if !reachable {
		return s, nil, nil
	}
	stored, err := nrtupdater.New(c.api, s.Node).Stored(ctx)
	if err != nil {
		s.Missing = append(s.Missing, "the stored object, so devices whose plugin has failed are not shown: "+err.Error())
	} else if stored != nil {
		s.Published = consumer.Devices(stored.Zones)
	}
	return s, stored, nil
}

// settle scans until a reading is whole, or patience ends.
func (c *Camera) settle(ctx context.Context, s *Snapshot, pods *kube.State[node.Pod], nodes []kube.Node) (err error) {
	var outage backoff.Outage
	for began, told := time.Now(), false; ; {
		c.scanner.Refresh()
		s.Input, err = c.scanner.Scan(ctx, *pods, nodes)
		delay := tornGap
		switch {
		case err != nil:
			if delay = outage.Fail(); outage.Length() > kubeletPatience {
				return err
			}
		case s.Verdict.Torn == nil || time.Since(began) > patience:
			return nil
		default:
			outage.End()
			if !told && c.Waiting != nil && time.Since(began) > time.Second {
				c.Waiting(s.Verdict.Torn)
				told = true
			}
		}
		if !backoff.Sleep(ctx, delay) {
			return ctx.Err()
		}
		if pods.Status == kube.Current {
			*pods = c.api.View(c.cfg.NodeName).Pods.Fetch(ctx)
		}
	}
}
