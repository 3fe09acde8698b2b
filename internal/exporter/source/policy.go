package source

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"time"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/source/kube"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/source/kubeletconfig"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/backoff"
)

// PolicySources are the places that the kubelet's policies can be read from. An earlier one overrides a later one.
type PolicySources struct {
	// Topology and Scope are the operator's own settings.
	Topology node.TopologyPolicy
	Scope    node.Scope
	// Configz, if set, is asked instead of the files.
	Configz    *kubeletconfig.Configz
	ConfigzURL string
	// RelayDir, if set, is where a relay puts the kubelet's files and flags. They are read instead of Files.
	RelayDir string
	Files    kubeletconfig.Files
}

// policyKeeper follows the policy that the kubelet runs with. A kubelet reads its files only when it starts, so after an
// edit the files no longer tell.
type policyKeeper struct {
	PolicySources
	// configz is nil unless Configz is set.
	configz *configzReader
	// published is the policy in the stored object when this exporter started. It may be empty.
	published node.Policy

	last node.Policy
	// waiting is what the files say, if the kubelet has yet to be restarted for it.
	waiting *node.Policy
	// inForceSince is the start time of the kubelet that is known to run with the policy last. It is zero if none is.
	inForceSince time.Time
	// err is why the configuration could not be read, and unconfirmed why what was read may not be in force.
	err         error
	unconfirmed *kubeletconfig.Unconfirmed
	written     writtenConfig
}

func newPolicyKeeper(sources PolicySources) policyKeeper {
	k := policyKeeper{PolicySources: sources}
	if sources.Configz != nil {
		k.configz = &configzReader{client: sources.Configz, url: sources.ConfigzURL, task: backoff.NewTask()}
	}
	return k
}

// refresh reads the policy of the kubelet that started at a time, which is zero if that is not known.
func (k *policyKeeper) refresh(ctx context.Context, started time.Time, nodes []kube.Node) {
	if k.configz != nil {
		k.configz.request(ctx, nodes)
	}
	k.update(started)
}

// catchUp takes a reply of /configz, or files from the relay, that have arrived since the last refresh.
func (k *policyKeeper) catchUp(started time.Time) {
	if k.isEarly() || k.configz != nil && k.configz.answer.Load() != nil {
		k.update(started)
	}
}

// isEarly tells that the last read failed for a reason that soon passes. After a restart, the kubelet's socket can appear
// before its HTTPS port is open, and before the relay has seen its flags.
func (k *policyKeeper) isEarly() bool {
	return k.err != nil && (k.configz != nil || errors.Is(k.err, kubeletconfig.ErrRelayBehind))
}

func (k *policyKeeper) update(started time.Time) {
	found, err := k.read(started)
	k.err, k.unconfirmed, k.waiting = err, found.Unconfirmed, nil

	edited := !started.IsZero() && found.Modified.After(started)
	if (edited || k.isEarly()) && k.last.Topology == "" && k.published.Topology != "" {
		// The files cannot tell the running kubelet's policy, but an earlier exporter has published it.
		k.last = withGapsFilled(k.published, found.Policy)
		k.last.Source = "the stored object"
		if edited {
			k.inForceSince = started
		}
	}
	switch known := !started.IsZero() && k.inForceSince.Equal(started); {
	case err != nil:
	case known && !samePolicy(k.last, found.Policy) && k.configz == nil:
		k.waiting = &found.Policy
		k.unconfirmed = &kubeletconfig.Unconfirmed{
			Reason: "the kubelet has not been restarted since its configuration changed (" + found.Policy.Source +
				"), so the policies that it started with stay published",
			Remedy: "Restart the kubelet, or undo the change.",
		}
	case edited && !known:
		k.last = found.Policy
		k.unconfirmed = &kubeletconfig.Unconfirmed{
			Reason: "the kubelet's configuration (" + found.Policy.Source +
				") changed after it started, so it may run with other policies than those published",
			Remedy: "Restart the kubelet.",
		}
	default:
		k.last, k.inForceSince = found.Policy, started
	}
	k.written.update(k.withSettings(found, err), started, k.inForceSince.Equal(started))
}

// withGapsFilled completes a policy from a stored object, since other exporters publish fewer attributes than this one.
func withGapsFilled(policy, from node.Policy) node.Policy {
	policy.Scope = cmp.Or(policy.Scope, from.Scope)
	policy.CPU = cmp.Or(policy.CPU, from.CPU)
	policy.Memory = cmp.Or(policy.Memory, from.Memory)
	return policy
}

func samePolicy(a, b node.Policy) bool {
	return a.Topology == b.Topology && a.Scope == b.Scope && a.CPU == b.CPU && a.Memory == b.Memory &&
		maps.Equal(a.TopologyOptions, b.TopologyOptions) && maps.Equal(a.CPUOptions, b.CPUOptions)
}

func (k *policyKeeper) read(started time.Time) (kubeletconfig.Found, error) {
	switch {
	case k.configz != nil:
		answer := k.configz.answer.Load()
		return answer.found, answer.err
	case k.RelayDir != "":
		return kubeletconfig.ReadRelayed(k.RelayDir, started)
	}
	return k.Files.Read()
}

// policy returns what was read, overridden by the exporter's own settings.
func (k *policyKeeper) policy() node.Policy {
	policy := k.last
	if k.Topology == "" && k.Scope == "" {
		return policy
	}
	policy.Topology, policy.Scope = cmp.Or(k.Topology, policy.Topology), cmp.Or(k.Scope, policy.Scope)
	policy.Source = "the exporter's settings"
	if k.last.Source != "" {
		policy.Source += ", over " + k.last.Source
	}
	return policy
}

// problem returns why the kubelet's configuration could not be read. A missing default file is no problem if the settings
// give the policy. If the configuration was read but may not be in force, the error is a *kubeletconfig.Unconfirmed.
func (k *policyKeeper) problem() error {
	switch {
	case k.Topology != "" && k.Files.MainOptional && k.Files.DropIns == "" && errors.Is(k.err, fs.ErrNotExist):
		return nil
	case k.err == nil && k.unconfirmed != nil:
		return k.unconfirmed
	}
	return k.err
}

func (k *policyKeeper) warnings() []string {
	switch err := k.problem(); {
	case err == nil:
		return nil
	case k.err == nil:
		return []string{err.Error()}
	case k.policy().Topology == "":
		return []string{"the topology manager's policy and scope are unknown and left out, so the scheduler does not filter this node: " +
			err.Error()}
	default:
		return []string{"the kubelet's configuration cannot be read, so the policies stay as they are: " + err.Error()}
	}
}
