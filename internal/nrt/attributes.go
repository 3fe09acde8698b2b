package nrt

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2/helper/attribute"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/cpulist"
	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/nrtupdater"
)

// The attributes that describe the kubelet.
const (
	PolicyAttribute  = "topologyManagerPolicy"
	VersionAttribute = "kubeletVersion"
	// threadsPerCoreAttribute is set under full-pcpus-only, where a request must be a multiple of it.
	threadsPerCoreAttribute = "threadsPerCore"

	// restartingAttribute warns that the numbers are from before the kubelet's restart. The new kubelet has no devices
	// until their plugins have registered again.
	restartingAttribute = "kubeletIsRestarting"

	// bootIDAttribute lets a reader see that the node has rebooted since the object was written.
	bootIDAttribute = "nodeBootID"

	scopeAttribute        = "topologyManagerScope"
	cpuPolicyAttribute    = "cpuManagerPolicy"
	memoryPolicyAttribute = "memoryManagerPolicy"
	topologyOptionPrefix  = "topologyManagerOption"
	cpuOptionPrefix       = "cpuManagerOption"
)

func attributesOf(report *node.Report) v1alpha2.AttributeList {
	var attributes v1alpha2.AttributeList
	addOptions := func(prefix string, options map[string]string) {
		for _, option := range slices.Sorted(maps.Keys(options)) {
			add(&attributes, prefix+camelCase(option), options[option])
		}
	}
	policy, machine := report.Reading.Policy, report.Reading.Machine
	add(&attributes, PolicyAttribute, string(policy.Topology))
	add(&attributes, scopeAttribute, string(policy.Scope))
	add(&attributes, "topologyManagerMaxNUMANodes", policy.TopologyOptions[node.MaxZonesOption])
	addOptions(topologyOptionPrefix, policy.TopologyOptions)
	add(&attributes, cpuPolicyAttribute, string(policy.CPU))
	addOptions(cpuOptionPrefix, policy.CPUOptions)
	if policy.FullPCPUsOnly() && len(machine.Cores) > 0 {
		add(&attributes, threadsPerCoreAttribute, strconv.Itoa(report.Inventory.ThreadsPerCore()))
	}
	add(&attributes, memoryPolicyAttribute, string(policy.Memory))
	for _, kind := range machine.CoreKinds {
		add(&attributes, kind.Name, cpulist.Format(kind.CPUs))
	}
	add(&attributes, VersionAttribute, report.Inventory.Version.String())
	add(&attributes, bootIDAttribute, report.Reading.BootID)
	if report.KubeletIsRestarting {
		add(&attributes, restartingAttribute, "true")
	}
	return attributes
}

// Policy returns the kubelet's policies as a stored object has them, and when they were read.
// It passes over values that are not valid. The time is zero for another exporter's object.
func Policy(stored *v1alpha2.NodeResourceTopology) (node.Policy, time.Time) {
	readAt, _ := time.Parse(time.RFC3339Nano, stored.Annotations[nrtupdater.AnnotationReadAt])
	var policy node.Policy
	setters := map[string]func(string) error{
		PolicyAttribute: policy.Topology.Set, scopeAttribute: policy.Scope.Set, cpuPolicyAttribute: policy.CPU.Set,
		memoryPolicyAttribute: policy.Memory.Set,
	}
	optionsByPrefix := map[string]*map[string]string{topologyOptionPrefix: &policy.TopologyOptions, cpuOptionPrefix: &policy.CPUOptions}
	for _, attribute := range stored.Attributes {
		if set := setters[attribute.Name]; set != nil {
			_ = set(attribute.Value)
		}
		for prefix, options := range optionsByPrefix {
			if option, isOption := strings.CutPrefix(attribute.Name, prefix); isOption {
				if *options == nil {
					*options = map[string]string{}
				}
				(*options)[dashed(option)] = attribute.Value
			}
		}
	}
	return policy, readAt
}

// legacyPolicy reads the deprecated field, which is all that older exporters write.
func legacyPolicy(name string) (node.TopologyPolicy, node.Scope) {
	policies := map[string]node.TopologyPolicy{
		"SingleNUMANode": node.SingleNUMANode, "Restricted": node.Restricted, "BestEffort": node.BestEffort, "None": node.TopologyNone,
	}
	if policy, isPodScope := strings.CutSuffix(name, "PodLevel"); isPodScope {
		return policies[policy], node.PodScope
	}
	return policies[strings.TrimSuffix(name, "ContainerLevel")], node.ContainerScope
}

// add appends an attribute, unless its value is empty because it is not known.
func add(attributes *v1alpha2.AttributeList, name, value string) {
	if value != "" {
		*attributes = append(*attributes, v1alpha2.AttributeInfo{Name: name, Value: value})
	}
}

func valueOf(attributes v1alpha2.AttributeList, name string) string {
	found, _ := attribute.Get(attributes, name)
	return found.Value
}

func camelCase(dashed string) string {
	var camel strings.Builder
	for word := range strings.SplitSeq(dashed, "-") {
		initial := min(1, len(word))
		camel.WriteString(strings.ToUpper(word[:initial]) + word[initial:])
	}
	return camel.String()
}

func dashed(camel string) string {
	var words strings.Builder
	for i, letter := range camel {
		if i > 0 && unicode.IsUpper(letter) {
			words.WriteByte('-')
		}
		words.WriteRune(unicode.ToLower(letter))
	}
	return words.String()
}
