package checkup

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/health"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// poolLabels are those by which providers and autoscalers name a node's pool.
var poolLabels = []string{
	"cloud.google.com/gke-nodepool", "eks.amazonaws.com/nodegroup", "kubernetes.azure.com/agentpool", "karpenter.sh/nodepool",
	"node.kubernetes.io/pool", "nodepool", "pool",
}

// poolOf falls back on a node's roles and its kind of machine.
func poolOf(n *corev1.Node, ownLabel string) string {
	candidates := poolLabels
	if ownLabel != "" {
		candidates = []string{ownLabel}
	}
	for _, label := range candidates {
		if pool, isSet := n.Labels[label]; isSet {
			return label + "=" + pool
		}
	}
	var parts []string
	for label, value := range n.Labels {
		if strings.HasPrefix(label, "node-role.kubernetes.io/") || label == corev1.LabelInstanceTypeStable {
			parts = append(parts, strings.TrimSuffix(label+"="+value, "="))
		}
	}
	slices.Sort(parts)
	return cmp.Or(strings.Join(parts, ","), "no pool label")
}

// checkPools names the nodes whose policies are not the most common in their pool.
func (r *Result) checkPools(infos []*cluster.NodeInfo, poolLabel string) {
	pools := map[string]map[string][]string{}
	for _, info := range infos {
		if info.Node == nil || info.Object == nil || info.Object.Policy.Topology == "" {
			continue
		}
		pool := poolOf(info.Node, poolLabel)
		if pools[pool] == nil {
			pools[pool] = map[string][]string{}
		}
		policy := spellPolicy(info.Object.Policy)
		pools[pool][policy] = append(pools[pool][policy], info.Name)
	}
	for _, pool := range slices.Sorted(maps.Keys(pools)) {
		nodes := pools[pool]
		policies := slices.SortedFunc(maps.Keys(nodes), func(a, b string) int {
			return cmp.Or(cmp.Compare(len(nodes[b]), len(nodes[a])), cmp.Compare(b, a))
		})
		usual := policies[0]
		for _, policy := range policies[1:] {
			group := r.groupOf(health.Finding{Fault: health.MixedPolicies})
			for _, name := range nodes[policy] {
				group.Nodes = append(group.Nodes,
					Place{name, fmt.Sprintf("%s; %d with %s have %s", policy, len(nodes[usual]), pool, usual)})
			}
		}
	}
}

func spellPolicy(p node.Policy) string {
	parts := []string{string(p.Topology), "scope " + string(cmp.Or(p.Scope, node.ContainerScope))}
	if p.CPU == node.CPUNone {
		parts = append(parts, "no CPU manager")
	}
	if p.Memory == node.MemoryNone {
		parts = append(parts, "no memory manager")
	}
	for _, options := range []map[string]string{p.TopologyOptions, p.CPUOptions} {
		for _, name := range slices.Sorted(maps.Keys(options)) {
			if options[name] != "false" {
				parts = append(parts, strings.TrimSuffix(name+"="+options[name], "=true"))
			}
		}
	}
	return strings.Join(parts, ", ")
}
