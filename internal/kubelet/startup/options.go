package startup

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

const (
	// newestKubelet is the last release whose options are listed here.
	newestKubelet node.KubeletVersion = 37
	// never stands for a stage that an option has not reached by then.
	never node.KubeletVersion = 1000
	// defaultZoneLimit is also the lowest value of max-allowable-numa-nodes.
	defaultZoneLimit = 8
)

// stages has the releases in which an option became alpha, beta and stable.
type stages struct{ alpha, beta, stable node.KubeletVersion }

// manager has the options of the CPU or the topology manager, and the feature gates that they need until they are stable.
type manager struct {
	key, gate, alphaGate, betaGate string
	options                        map[string]stages
}

var cpuManager = manager{
	key:       cpuOptionsKey,
	gate:      "CPUManagerPolicyOptions",
	alphaGate: "CPUManagerPolicyAlphaOptions",
	betaGate:  "CPUManagerPolicyBetaOptions",
	options: map[string]stages{
		node.FullPCPUsOnlyOption:     {22, 23, 33},
		node.AcrossZonesOption:       {23, 33, never},
		node.AlignBySocketOption:     {25, never, never},
		node.AcrossCoresOption:       {31, never, never},
		node.StrictReservationOption: {32, 33, 35},
		node.AlignByCacheOption:      {32, 34, 36},
	},
}

var topologyManager = manager{
	key:       topologyOptionsKey,
	gate:      "TopologyManagerPolicyOptions",
	alphaGate: "TopologyManagerPolicyAlphaOptions",
	betaGate:  "TopologyManagerPolicyBetaOptions",
	options: map[string]stages{
		node.PreferClosestOption: {26, 28, 32},
		node.MaxZonesOption:      {31, 31, 35},
	},
}

// conflicts are the pairs of the CPU manager's options that may not both be on.
var conflicts = [][2]string{
	{node.FullPCPUsOnlyOption, node.AcrossCoresOption},
	{node.AcrossZonesOption, node.AcrossCoresOption},
	{node.AlignByCacheOption, node.AcrossCoresOption},
	{node.AlignByCacheOption, node.AcrossZonesOption},
}

func (c *check) checkPolicyNames() {
	policy := c.next.Policy
	checkName(c, topologyPolicyKey, policy.Topology, (*node.TopologyPolicy).Set)
	checkName(c, scopeKey, policy.Scope, (*node.Scope).Set)
	checkName(c, cpuPolicyKey, policy.CPU, (*node.CPUPolicy).Set)
	checkName(c, memoryPolicyKey, policy.Memory, (*node.MemoryPolicy).Set)
}

// checkName demands the exact spelling. set forgives the letter case, and so tells what was meant.
func checkName[T ~string](c *check, key string, written T, set func(*T, string) error) {
	var meant T
	if err := set(&meant, string(written)); err != nil {
		c.refuse("%s: %v", key, err)
	} else if meant != written {
		c.refuse("%s is %q, and must be spelled %q", key, written, meant)
	}
}

func (c *check) checkTopologyManager() {
	policy := c.next.Policy
	// Under this policy the kubelet looks neither at the options nor at the zones.
	if policy.Topology == node.TopologyNone {
		return
	}
	var inUse map[string]string
	if c.running.Policy.Topology != node.TopologyNone {
		inUse = c.running.Policy.TopologyOptions
	}
	c.checkOptions(topologyManager, policy.TopologyOptions, inUse)

	limit := defaultZoneLimit
	if value, isSet := policy.TopologyOptions[node.MaxZonesOption]; isSet {
		var err error
		limit, err = strconv.Atoi(value)
		if err != nil || limit < defaultZoneLimit {
			c.refuse("%s is %.40q, and must be a whole number of at least %d", node.MaxZonesOption, value, defaultZoneLimit)
			return
		}
	}
	if zones := len(c.machine.Zones); zones > limit {
		c.refuse("the machine has %d zones, and the topology manager allows %d: raise %s in %s",
			zones, limit, node.MaxZonesOption, topologyOptionsKey)
	}
}

func (c *check) checkCPUOptions() {
	policy := c.next.Policy
	if policy.CPU == node.CPUNone && len(policy.CPUOptions) > 0 {
		c.refuse("%s none takes no %s", cpuPolicyKey, cpuOptionsKey)
		return
	}
	for _, pair := range conflicts {
		if policy.HasCPUOption(pair[0]) && policy.HasCPUOption(pair[1]) {
			c.refuse("the options %s and %s cannot both be on", pair[0], pair[1])
		}
	}
	if policy.HasCPUOption(node.AlignBySocketOption) {
		if policy.Topology == node.SingleNUMANode {
			c.refuse("the option %s cannot be on under %s %s", node.AlignBySocketOption, topologyPolicyKey, node.SingleNUMANode)
		}
		c.checkSockets()
	}
	c.checkOptions(cpuManager, policy.CPUOptions, c.running.Policy.CPUOptions)
}

func (c *check) checkSockets() {
	sockets := map[int]bool{}
	for _, core := range c.machine.Cores {
		sockets[core.Socket] = true
	}
	zones := slices.DeleteFunc(slices.Clone(c.machine.Zones), func(zone node.Zone) bool { return len(zone.CPUs) == 0 })
	if len(sockets) == 0 {
		c.cannotJudge("the option %s, since the machine's sockets are not known", node.AlignBySocketOption)
	} else if len(sockets) > len(zones) {
		c.refuse("the option %s needs a zone for each socket, and the machine has %d sockets", node.AlignBySocketOption, len(sockets))
	}
}

// checkOptions checks one manager's options. inUse has those that the running kubelet has accepted.
// An option that is set to false must be known and have its feature gate like any other.
func (c *check) checkOptions(m manager, options, inUse map[string]string) {
	// Until these gates were locked, in 1.32 and 1.33, they could turn all of a manager's options off.
	if isOn, isSet := c.next.featureGates[m.gate]; isSet && !isOn && len(options) > 0 {
		c.refuse("%s needs the feature gate %s, which is off", m.key, m.gate)
	}
	for _, name := range slices.Sorted(maps.Keys(inUse)) {
		_, isListed := m.options[name]
		if _, stays := options[name]; !isListed && !stays {
			c.cannotJudge("the removal of %.80s from %s, an option that this release does not know", name, m.key)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(options)) {
		value := options[name]
		stages, isListed := m.options[name]
		oldValue, isInUse := inUse[name]
		switch {
		case !isListed && isInUse && value == oldValue:
		case !isListed && (isInUse || c.version == 0 || c.version > newestKubelet):
			c.cannotJudge("%.80s=%.40q in %s, an option that this release does not know", name, value, m.key)
		case !isListed:
			known := strings.Join(slices.Sorted(maps.Keys(m.options)), ", ")
			c.refuse("%s has the unknown option %.80q, which is none of %s", m.key, name, known)
		default:
			if _, err := strconv.ParseBool(value); err != nil && name != node.MaxZonesOption {
				c.refuse("the option %s is %.40q, and must be \"true\" or \"false\"", name, value)
			}
			c.checkStage(m, name, stages)
		}
	}
}

// checkStage checks that this kubelet has an option, and that the feature gate for the option's stage is on.
func (c *check) checkStage(m manager, name string, s stages) {
	const oldestKubelet = 30
	version := c.version
	// Where the version is not known, or newer than the table, only an option that has long been usable is certain.
	isInDoubt := version == 0 && s.beta > oldestKubelet || version > newestKubelet && s.beta == never
	isAlphaOn := c.next.hasGate(m.alphaGate, "AllAlpha", false)
	switch {
	case isInDoubt && (version == 0 || !isAlphaOn):
		c.cannotJudge("the option %s, since it is not known whether this kubelet's version allows it", name)
	case version != 0 && version < s.alpha:
		c.refuse("the option %s needs kubelet %s, and this is %s", name, s.alpha, version)
	case version != 0 && version < s.beta && !isAlphaOn:
		c.lacks("the option " + name + " is alpha in kubelet " + version.String() + ", and needs the feature gate " + m.alphaGate)
	case (version == 0 || s.beta <= version) && version < s.stable && !c.next.hasGate(m.betaGate, "AllBeta", true):
		c.refuse("the option %s needs the feature gate %s, which is off", name, m.betaGate)
	}
}

// hasGate tells whether a feature gate is on, by its own name or by the name for all gates of its stage.
func (c Config) hasGate(name, stageName string, byDefault bool) bool {
	for _, key := range []string{name, stageName} {
		if isOn, isSet := c.featureGates[key]; isSet {
			return isOn
		}
	}
	return byDefault
}

// lacks reports something that the kubelet needs and that its configuration is not seen to have.
func (c *check) lacks(need string) {
	switch c.next.known {
	case knowsFilesAndFlags:
		c.refuse("%s", need)
	case knowsFiles:
		c.cannotJudge("whether a flag of the kubelet provides what its files do not: %s", need)
	case knowsPolicy:
		c.cannotJudge("whether the rest of the configuration provides this: %s", need)
	}
}
