package source

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/source/kube"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/source/kubeletconfig"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/backoff"
)

// ConfigzOfNode, as the URL of /configz, stands for the address and port in the Node object.
const ConfigzOfNode = "auto"

// PolicySources are the places that the kubelet's policies can be learned from, strongest first.
type PolicySources struct {
	// Topology and Scope are the operator's own settings.
	Topology node.TopologyPolicy
	Scope    node.Scope
	// Configz, if set, is asked instead of the files.
	Configz    *kubeletconfig.Configz
	ConfigzURL string
	Files      kubeletconfig.Files
}

// policyKeeper holds on to the last policy that could be read.
type policyKeeper struct {
	PolicySources
	last    node.Policy
	err     error
	outage  backoff.Outage
	retryAt time.Time
}

// runningKubelet is what tells which configuration is in force.
type runningKubelet struct {
	// started is when it made its socket, or zero if that is not known.
	started time.Time
	// nodes holds its Node object, if there is one.
	nodes []kube.Node
	// published is the policy in the stored object when this exporter started. It may be empty.
	published node.Policy
}

func (k *policyKeeper) refresh(ctx context.Context, kubelet runningKubelet) {
	policy, err := k.read(ctx, kubelet.nodes)
	k.err, k.retryAt = err, time.Time{}
	if err == nil {
		k.last = policy
		k.outage.End()
	} else if k.Configz != nil {
		// A restarted kubelet opens its HTTPS port at another moment than its socket.
		k.retryAt = time.Now().Add(k.outage.Fail())
	}
}

func (k *policyKeeper) read(ctx context.Context, nodes []kube.Node) (node.Policy, error) {
	switch {
	case k.Configz == nil:
		return k.Files.Read()
	case k.ConfigzURL != ConfigzOfNode:
		return k.Configz.Read(ctx, k.ConfigzURL)
	case len(nodes) == 0 || nodes[0].Address == "" || nodes[0].KubeletPort == 0:
		return node.Policy{}, errors.New("no Node object tells the kubelet's address and port for /configz")
	}
	return k.Configz.Read(ctx, kubeletconfig.ConfigzURL(nodes[0].Address, nodes[0].KubeletPort))
}

// policy lays the operator's settings over what was read.
func (k *policyKeeper) policy() node.Policy {
	policy := k.last
	if k.Topology == "" && k.Scope == "" {
		return policy
	}
	policy.Topology, policy.Scope = cmp.Or(k.Topology, policy.Topology), cmp.Or(k.Scope, policy.Scope)
	if policy.Source = "the exporter's settings"; k.last.Source != "" {
		policy.Source += ", over " + k.last.Source
	}
	return policy
}

// problem returns why the kubelet's configuration was not read, unless nobody expected it to be there.
func (k *policyKeeper) problem() error {
	if k.Topology != "" && k.Files.MainOptional && k.Files.DropIns == "" && errors.Is(k.err, fs.ErrNotExist) {
		return nil
	}
	return k.err
}

func (k *policyKeeper) warnings() []string {
	var warnings []string
	switch err := k.problem(); {
	case err == nil:
	case k.policy().Topology == "":
		warnings = append(warnings, "the topology manager's policy and scope are unknown and left out, so the scheduler does not filter this node: "+err.Error())
	default:
		warnings = append(warnings, "the kubelet's configuration cannot be read, so the policies stay as they are: "+err.Error())
	}
	return warnings
}
