package startup

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/accounting"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/ledger"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node/nodetest"
)

const (
	header = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"
	base   = header + `topologyManagerPolicy: restricted
cpuManagerPolicy: static
reservedSystemCPUs: "0"
memoryManagerPolicy: Static
systemReserved: {memory: 1948Mi}
reservedMemory: [{numaNode: 0, limits: {memory: 1Gi}}, {numaNode: 1, limits: {memory: 1Gi}}]
staticPodURLHeader: {Authorization: [hunter2]}
`
	alpha = "\nfeatureGates: {CPUManagerPolicyAlphaOptions: true}"
	// starts is the outcome where nothing stands in the way. The others begin with refused or unjudged.
	starts   = "starts"
	refused  = "refused: "
	unjudged = "unjudged: "
)

// newReading has a kubelet 1.34 that runs with base, and a pod on the CPUs 2 and 3.
func newReading() *node.Reading {
	r := nodetest.Idle(0, 1)
	r.KubeletVersion = 34
	r.Policy = node.Policy{Topology: node.Restricted, Scope: node.ContainerScope, CPU: node.CPUStatic, Memory: node.MemoryStatic}
	r.Config = &node.KubeletConfig{Main: new(ParseMain("/config.yaml", []byte(base))), DropInDir: "/d", KnowsFlags: true}
	held := node.Resources{CPUs: []int{2, 3}, Memory: nodetest.Memory(nodetest.Gi, 0)}
	nodetest.AddPod(r, "pinned", corev1.PodRunning, held)
	r.State = node.State{
		Read: node.StateFiles, CPUPolicy: node.CPUStatic, MemoryPolicy: node.MemoryStatic,
		UnleakedCPUs: []int{0, 1, 2, 3, 4, 5, 6, 7},
		Pods:         node.Entries{"pinned": {{Name: "a", Resources: held}}},
		MemoryZones:  []node.MemoryZone{memoryZone(0, 7, 0), memoryZone(1, 8, 1)},
	}
	return r
}

func memoryZone(id int, freeGi int64, group ...int) node.MemoryZone {
	return node.MemoryZone{Zone: id, Group: group, Free: []node.Request{{Name: corev1.ResourceMemory, Count: freeGi * nodetest.Gi}}}
}

func dropIn(content string) Candidate {
	return Candidate{DropIns: []node.ConfigFile{ParseDropIn("50-new.conf", []byte(header+content))}}
}

func mainFile(content string) Candidate {
	return Candidate{Main: new(ParseMain("new.yaml", []byte(content)))}
}

func outcome(r *node.Reading, candidate Candidate) string {
	next, _ := Next(r, candidate)
	switch result := Check(accounting.Build(ledger.New().Update(r), accounting.Exclusions{}), Running(r), next); {
	case len(result.Obstacles) > 0:
		return refused + strings.Join(result.Obstacles, "; ")
	case len(result.Unjudged) > 0:
		return unjudged + strings.Join(result.Unjudged, "; ")
	}
	return starts
}

// expect takes a want such as refused+"some words of the reason".
func expect(t *testing.T, r *node.Reading, candidate Candidate, want string) {
	t.Helper()
	verdict, words, _ := strings.Cut(want, ": ")
	if got := outcome(r, candidate); !strings.HasPrefix(got, verdict) || !strings.Contains(got, words) {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestEachDropIn(t *testing.T) {
	const cpuOptions, zoneOptions = "cpuManagerPolicyOptions: ", "topologyManagerPolicyOptions: "
	for _, c := range [][2]string{
		{"", starts},
		{"topologyManagerScope: Pod", refused + `must be spelled "pod"`},
		{"topologyManagerPolicy: none\ntopologyManagerScope: node", refused + "not one of container, pod"},
		{"TopologyManagerScope: pod", unjudged + "the kubelet spells it topologyManagerScope"},
		{"cpuManagerPolicy: null", refused + "is for another cpuManagerPolicy"},
		{"cpuManagerPolicy: none\n" + cpuOptions + "{full-pcpus-only: 'false'}", refused + "takes no cpuManagerPolicyOptions"},
		{cpuOptions + "{full-pcpus-only: true}", refused + "in quotes"},
		{cpuOptions + "{full-pcpus-only: 'yes'}", refused + `must be "true" or "false"`},
		{cpuOptions + "{Full-PCPUs-Only: 'true'}", refused + "unknown option"},
		{cpuOptions + "{align-by-socket: 'false'}", refused + "CPUManagerPolicyAlphaOptions"},
		{cpuOptions + "{align-by-socket: 'true'}" + alpha, starts},
		{cpuOptions + "{distribute-cpus-across-numa: 'true'}\nfeatureGates: {CPUManagerPolicyBetaOptions: false}",
			refused + "which is off"},
		{cpuOptions + "{distribute-cpus-across-numa: 'true', prefer-align-cpus-by-uncorecache: 'true'}", refused + "cannot both be on"},
		{cpuOptions + "{strict-cpu-reservation: 'true'}", refused + "another value of strict-cpu-reservation"},
		{zoneOptions + "{max-allowable-numa-nodes: '7'}", refused + "at least 8"},
		{zoneOptions + "{nonsense: 'true'}\ntopologyManagerPolicy: none", starts},
		{"reservedSystemCPUs: 0-1", starts},
		{"reservedSystemCPUs: 0-2", refused + "the CPUs 2, which would be reserved"},
		{"reservedSystemCPUs: 0,8", refused + "only the CPUs 0-7 are online"},
		{"reservedSystemCPUs: 0, 1", refused + "neither an id"},
		{"reservedSystemCPUs: 1", refused + "in quotes"},
		{"reservedSystemCPUs: ''", refused + "static needs reservedSystemCPUs"},
		{"reservedSystemCPUs: ''\nkubeReserved: {cpu: 1500m}", starts},
		{"reservedSystemCPUs: ''\nkubeReserved: {cpu: 2100m}", refused + "the CPUs 2, which would be reserved"},
		{"reservedSystemCPUs: ''\nkubeReserved: {cpu: '9'}", refused + "the machine has 8 CPUs"},
		{"systemReservedCgroup: /system.slice", refused + "cannot be set together"},
		{"kubeReserved: {hugepages-2Mi: 2Mi}", refused + "can reserve only"},
		{"kubeReserved: {memory: 1GB}", refused + "must be a quantity"},
		{"kubeReserved: {memory: '1e999999999'}", refused + "must be a quantity"},
		{"kubeReserved: {memory: 1Mi}", refused + "adds up to 2Gi, and must equal"},
		{"kubeReserved: {memory: 1Mi}\nsystemReserved: {memory: 1947Mi}", starts},
		{"kubeReserved: {ephemeral-storage: 1Gi}", unjudged + "kubeReserved.ephemeral-storage"},
		{"evictionHard: {memory.available: 200Mi}\nsystemReserved: {memory: 1848Mi}", unjudged + "evictionHard.memory.available"},
		{"evictionHard: {memory.availble: 100Mi}", refused + "unknown signal"},
		{"reservedMemory: [{numaNode: 0, limits: {memory: 2Gi}}]",
			refused + "memory_manager_state has 8Gi of allocatable memory on zone 0"},
		{"reservedMemory: [{numaNode: 2, limits: {memory: 2Gi}}]", refused + "zone 2, which the machine does not have"},
		{"reservedMemory: [{numaNode: 0, limits: {memory: 2Gi}}, {numaNode: 1, limits: {memory: 0}}]", refused + "leave that entry out"},
		{"featureGates: {MemoryQoS: true}", unjudged + "featureGates.MemoryQoS"},
		{"staticPodURLHeader: {Authorization: [other]}", unjudged + "staticPodURLHeader.Authorization"},
		{"imageGCHighThresholdPercent: 90\nclusterDNS: [10.0.0.10]", starts},
		{"imageGCHighThresholdPercent: 80", refused + "must be below"},
		{"nodeStatusUpdateFrequency: 10", refused + "a duration"},
		{"maxPods: 50\nmaxPods: 50", refused + "already set"},
	} {
		t.Run(c[0], func(t *testing.T) { expect(t, newReading(), dropIn(c[0]), c[1]) })
	}
}

func TestOptionsByVersion(t *testing.T) {
	for version, want := range map[node.KubeletVersion]string{
		0:  unjudged + "this kubelet's version",
		31: refused + "needs kubelet 1.32",
		33: refused + "is alpha in kubelet 1.33",
		34: starts,
		38: starts,
	} {
		r := newReading()
		r.KubeletVersion = version
		expect(t, r, dropIn("cpuManagerPolicyOptions: {prefer-align-cpus-by-uncorecache: 'true'}"), want)
	}
	r := newReading()
	r.KubeletVersion = 38
	expect(t, r, dropIn("cpuManagerPolicyOptions: {brand-new: 'true'}"), unjudged+"brand-new")
}

func TestStateFilesAgainstTheMachine(t *testing.T) {
	spanning := func(r *node.Reading, version node.KubeletVersion, zones ...node.MemoryZone) {
		r.KubeletVersion = version
		r.State.Pods["pinned"][0].Memory = nodetest.Memory(nodetest.Gi, 0, 1)
		r.State.MemoryZones = zones
	}
	for want, change := range map[string]func(*node.Reading){
		refused + "lacks the CPUs 8": func(r *node.Reading) { r.Machine.Zones[1].CPUs = []int{4, 5, 6, 7, 8} },
		refused + "CPUs 0, which are offline": func(r *node.Reading) {
			r.Config = nil
			r.Machine.Zones[0].CPUs = []int{1, 2, 3}
		},
		refused + "now has 2Mi": func(r *node.Reading) {
			r.Machine.Zones[1].HugePages = []node.HugePages{{PageBytes: 2 << 20, Count: 1}}
		},
		refused + "now give 9Gi":                func(r *node.Reading) { r.Machine.Zones[1].MemoryBytes += nodetest.Gi },
		refused + "than its entries leave":      func(r *node.Reading) { r.State.MemoryZones[0] = memoryZone(0, 6, 0) },
		refused + "no container's memory spans": func(r *node.Reading) { r.State.MemoryZones[1] = memoryZone(1, 8, 0, 1) },
		unjudged + "before 1.33": func(r *node.Reading) {
			spanning(r, 30, memoryZone(0, 8, 0, 1), memoryZone(1, 7, 0, 1))
		},
		starts: func(r *node.Reading) {
			spanning(r, 34, memoryZone(0, 8, 0, 1), memoryZone(1, 7, 0, 1))
		},
		unjudged + "shared pool could not be read": func(r *node.Reading) { r.State = node.State{} },
	} {
		r := newReading()
		change(r)
		expect(t, r, Candidate{}, want)
	}
}

func TestFlagsOverrideTheFiles(t *testing.T) {
	r := newReading()
	r.Config.Flags = object{reservedCPUsKey: encode("0"), featureGatesKey: encode(map[string]bool{cpuManager.alphaGate: true})}
	candidate := dropIn("reservedSystemCPUs: 0-3\ncpuManagerPolicyOptions: {align-by-socket: 'true'}")
	expect(t, r, candidate, starts)
	if _, notes := Next(r, candidate); len(notes) != 1 || !strings.Contains(notes[0], "overrides reservedSystemCPUs") {
		t.Errorf("the notes are %q", notes)
	}
}

func TestUnseenFlagsRaiseNoAlarmWhileNothingChanges(t *testing.T) {
	r := newReading()
	r.Config = &node.KubeletConfig{Main: new(ParseMain("/config.yaml", []byte(header)))}
	expect(t, r, Candidate{}, starts)
}

func TestDropInTakesThePlaceOfItsName(t *testing.T) {
	r := newReading()
	broken := ParseDropIn("/d/50-new.conf", []byte(header+"topologyManagerScope: Pod"))
	r.ConfigEdit = &node.ConfigEdit{Before: new(*r.Config)}
	r.Config.DropIns = []node.ConfigFile{broken}
	expect(t, r, Candidate{}, refused+"Pod")
	expect(t, r, dropIn("maxPods: 200"), starts)
	r.Config.DropIns[0].Path = "/d/40-earlier.conf"
	expect(t, r, dropIn("topologyManagerScope: pod"), starts)
	r.Config.DropIns[0].Path = "/d/60-later.conf"
	expect(t, r, dropIn("topologyManagerScope: pod"), refused+"Pod")
}

func TestEditWithoutARecordOfTheStartNamesWhatMayHaveChanged(t *testing.T) {
	r := newReading()
	r.ConfigEdit = &node.ConfigEdit{}
	expect(t, r, Candidate{}, unjudged+"staticPodURLHeader.Authorization, whose values at the kubelet's start are not known")

	// A policy that was read from the edited files proves nothing.
	r.ConfigEdit.PolicyIsUnconfirmed = true
	r.Policy.CPUOptions = map[string]string{"full-pcpu-only": "true"}
	expect(t, r, dropIn("cpuManagerPolicyOptions: {full-pcpu-only: 'true'}"), refused+"full-pcpu-only")
}

func TestCandidateAsPeopleSaveIt(t *testing.T) {
	asJSON, err := parse([]byte(base))
	if err != nil {
		t.Fatal(err)
	}
	indented, _ := json.MarshalIndent(asJSON, "", "\t")
	for content, want := range map[string]string{
		"\ufeff" + strings.ReplaceAll(base, "\n", "\r\n"): starts,
		"# A comment.\n---\n" + base + "---\n":            starts,
		base + "cpuManagerPolicy: static":                 starts,
		string(indented):                                  starts,
		"\ufeff" + string(indented):                       starts,
		string(indented) + ",":                            refused + "begins like JSON",
		"---\n---\n" + base:                               refused + "its first YAML document",
		"kind: ClusterConfiguration\n---\n" + base:        refused + `has "ClusterConfiguration"`,
		strings.Replace(base, "v1beta1", "v1", 1):         refused + "needs apiVersion",
		base + "\tmaxPods: 5":                             refused + "line 10",
		"--cpu-manager-policy=static":                     refused + "keys and values",
	} {
		expect(t, newReading(), mainFile(content), want)
	}
}

func TestOnlyJudgedValuesAreKept(t *testing.T) {
	if content := string(newReading().Config.Main.Content); strings.Contains(content, "hunter2") || !strings.Contains(content, "1948Mi") {
		t.Error(content)
	}
}

// No file may cause a panic, and one that the kubelet cannot load never starts.
func FuzzCandidate(f *testing.F) {
	f.Add(base)
	f.Add(header + "reservedMemory: [{numaNode: -1, limits: {memory: 1e99}}]\nevictionHard: {memory.available: NaN%}")
	f.Fuzz(func(t *testing.T, content string) {
		files := []node.ConfigFile{ParseMain("a", []byte(content)), ParseDropIn("b.conf", []byte(content))}
		got := outcome(newReading(), Candidate{Main: &files[0], DropIns: files[1:]})
		if slices.ContainsFunc(files, func(file node.ConfigFile) bool { return file.Problem != "" }) && !strings.HasPrefix(got, refused) {
			t.Error(got)
		}
	})
}
