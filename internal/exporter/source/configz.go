package source

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/source/kube"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/source/kubeletconfig"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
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
	policy node.Policy
	err    error
}

// request asks again. Only the first answer is waited for: the scheduler does not filter a node with no policy.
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
		answer.policy, answer.err = c.client.Read(ctx, c.url)
	case len(nodes) == 0 || nodes[0].Address == "" || nodes[0].KubeletPort == 0:
		answer.err = errors.New("no Node object tells the kubelet's address and port for /configz")
	default:
		answer.policy, answer.err = c.client.Read(ctx, kubeletconfig.ConfigzURL(nodes[0].Address, nodes[0].KubeletPort))
	}
	c.answer.Store(&answer)
	return answer.err
}

// FollowConfigz answers the scanner's requests for /configz until ctx ends, and calls changed when there is news.
// It returns at once if the policies come from elsewhere.
func (s *Scanner) FollowConfigz(ctx context.Context, changed func()) {
	c := s.policy.configz
	if c == nil {
		return
	}
	c.task.Run(ctx, func(ctx context.Context) error {
		last := c.answer.Load()
		err := c.read(ctx)
		if (err == nil) != (last.err == nil) || !samePolicy(last.policy, c.answer.Load().policy) {
			changed()
		}
		return err
	})
}
