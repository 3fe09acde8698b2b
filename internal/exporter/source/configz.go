package source

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/source/kube"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/source/kubeletconfig"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/backoff"
)

// ConfigzOfNode, as the URL of /configz, stands for the address and port in the Node object.
const ConfigzOfNode = "auto"

// configzReader asks /configz in the background, since a port that accepts and never answers must not hold up a scan.
type configzReader struct {
	client *kubeletconfig.Configz
	url    string
	task   *backoff.Task
	nodes  atomic.Pointer[[]kube.Node]
	answer atomic.Pointer[configzAnswer]
}

type configzAnswer struct {
	found kubeletconfig.Found
	err   error
}

// request asks /configz again. It waits only for the first reply ever, because the scheduler does not filter a node whose
// object has no policy.
func (c *configzReader) request(ctx context.Context, nodes []kube.Node) {
	c.nodes.Store(&nodes)
	if c.answer.Load() != nil || c.read(ctx) != nil {
		c.task.Request()
	}
}

func (c *configzReader) read(ctx context.Context) error {
	var answer configzAnswer
	switch nodes := *c.nodes.Load(); {
	case c.url != ConfigzOfNode:
		answer.found, answer.err = c.client.Read(ctx, c.url)
	case len(nodes) == 0 || nodes[0].Address == "" || nodes[0].KubeletPort == 0:
		answer.err = errors.New("no Node object tells the kubelet's address and port for /configz")
	default:
		answer.found, answer.err = c.client.Read(ctx, kubeletconfig.ConfigzURL(nodes[0].Address, nodes[0].KubeletPort))
	}
	c.answer.Store(&answer)
	return answer.err
}

// FollowConfigz makes the scanner's requests to /configz until ctx ends, and calls changed when the result differs from
// the last. It returns at once if the policies come from elsewhere.
func (s *Scanner) FollowConfigz(ctx context.Context, changed func()) {
	c := s.policy.configz
	if c == nil {
		return
	}
	c.task.Run(ctx, func(ctx context.Context) error {
		last := c.answer.Load()
		err := c.read(ctx)
		if (err == nil) != (last.err == nil) || !samePolicy(last.found.Policy, c.answer.Load().found.Policy) {
			changed()
		}
		return err
	})
}
