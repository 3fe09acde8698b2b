package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/command"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cli/screen"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/snapshot"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node/nodetest"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/testfiles"
)

func runFit(t *testing.T, stdin string, args ...string) (output string, status int) {
	var out strings.Builder
	p := command.Process{
		Getenv: func(string) string { return "" }, Stdin: strings.NewReader(stdin),
		Stdout: screen.Screen{Out: &out}, Stderr: screen.Screen{Out: &out},
	}
	status = run(t.Context(), p, append([]string{"fit"}, args...))
	return out.String(), status
}

// fitCase is a manifest, put to a node of 1.34 whose zones have six and eight free CPUs.
type fitCase struct {
	edit            func(*node.Reading)
	manifest, flags string
	status          int
	text            string
}

func checkFit(t *testing.T, cases map[string]fitCase) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			content, err := os.ReadFile("testdata/fit-cases/other-os.json")
			testfiles.Must(t, err)
			taken, err := snapshot.Decode(content)
			testfiles.Must(t, err)
			if c.edit != nil {
				c.edit(taken.Reading)
			}
			taken.NodeResources = nil
			for _, amount := range taken.Reading.NodeAllocatable {
				taken.NodeResources = append(taken.NodeResources, amount.Name)
			}
			content, err = taken.Encode()
			testfiles.Must(t, err)
			file := filepath.Join(t.TempDir(), "snapshot.json")
			testfiles.Must(t, os.WriteFile(file, content, 0o600))
			out, status := runFit(t, c.manifest, append(strings.Fields(c.flags), "--from", file, "-f", "-")...)
			if status != c.status || !strings.Contains(out, c.text) {
				t.Errorf("exit status %d with\n%s\nwant %d and %q", status, out, c.status, c.text)
			}
		})
	}
}

// app returns the field containers, with one of 1Gi and some more limits.
func app(limits string) string {
	return "containers: [{name: a, image: a, resources: {limits: {memory: 1Gi, " + limits + "}}}]"
}

func pod(spec string) string { return "kind: Pod\nmetadata: {name: web}\nspec: {" + spec + "}\n" }

func deployment(replicas, spec string) string {
	return "kind: Deployment\nmetadata: {name: web, namespace: ns}\nspec: {replicas: " + replicas + ", template: {spec: {" + spec + "}}}\n"
}

func custom(spec string) string {
	return "apiVersion: example.com/v1\nkind: Thing\nmetadata: {name: web}\nspec: {" + spec + "}\n"
}

func limitRange(metadata, item string) string {
	return "---\napiVersion: v1\nkind: LimitRange\nmetadata: {" + metadata + "}\nspec: {limits: [{" + item + "}]}\n"
}

func ofVersion(version node.KubeletVersion) func(*node.Reading) {
	return func(r *node.Reading) { r.KubeletVersion = version }
}

func TestFitAppliesTheObjectsOfTheFile(t *testing.T) {
	const noMemory = "containers: [{name: a, resources: {limits: {cpu: 10}}}]"
	const class = "---\napiVersion: node.k8s.io/v1\nkind: RuntimeClass\nmetadata: {name: vm}\nhandler: vm\noverhead: {podFixed: {cpu: 9}}"
	inShop := strings.Replace(pod(noMemory), "name: web", "name: web, namespace: shop", 1)
	checkFit(t, map[string]fitCase{
		"no default": {manifest: pod(noMemory), text: "It is Burstable"},
		"a default limit": {
			manifest: pod(noMemory) + limitRange("name: d", "type: Container, default: {memory: 1Gi}"), status: 1,
			text: "TopologyAffinityError",
		},
		"a maximum": {
			manifest: pod(noMemory) + limitRange("name: d", "type: Container, max: {memory: 1Gi}"), status: 1,
			text: "It is Guaranteed",
		},
		"another namespace": {
			manifest: inShop + limitRange("name: d, namespace: lab", "type: Container, max: {memory: 1Gi}"), text: "It is Burstable",
		},
		"perhaps the same": {
			manifest: inShop + limitRange("name: d", "type: Container, max: {memory: 1Gi}"), status: 1, text: "is taken to be in",
		},
		"an init container": {
			manifest: pod("initContainers: [{name: b}], "+app("cpu: 1")) + limitRange("name: d", "type: Container, default: {cpu: 9, memory: 1Gi}"),
			status:   1, text: "container b",
		},
		"above the maximum": {
			manifest: pod(app("cpu: 4")) + limitRange("name: d", "type: Container, max: {cpu: 2}"), status: 2, text: "at most 2 cpu",
		},
		"below a pod's minimum": {
			manifest: pod(app("cpu: 1")) + limitRange("name: d", "type: Pod, min: {cpu: 2}"), status: 2, text: "at least 2 cpu",
		},
		"a misspelled default": {
			manifest: pod(noMemory) + limitRange("name: d", "type: Container, defaults: {}"), status: 2, text: `"defaults"`,
		},
		"a mistyped kind": {manifest: pod(noMemory) + "---\nkind: LimitRanges\nspec: {limits: [{}]}", status: 2, text: `"LimitRanges"`},
		"defaults that differ": {
			manifest: pod("containers: [{name: a}]") + limitRange("name: d", "type: Container, default: {cpu: 1}") +
				limitRange("name: e", "type: Container, default: {cpu: 20}"),
			status: 1, text: "applies first",
		},
		"a quota":            {manifest: pod(app("cpu: 1")) + "---\napiVersion: v1\nkind: ResourceQuota\nspec: {hard: {cpu: 4}}", text: "fits"},
		"overhead":           {manifest: pod("runtimeClassName: vm, "+app("cpu: 6")) + class, status: 1, text: "OutOfcpu"},
		"overhead that fits": {manifest: pod("runtimeClassName: vm, "+app("cpu: 5")) + class, text: "fits"},
		"an unknown class":   {manifest: pod("runtimeClassName: vm, " + app("cpu: 1")), status: 1, text: "RuntimeClass vm"},
		"a pod that exists":  {manifest: "kind: Pod\nmetadata: {uid: a}\nspec: {runtimeClassName: vm, " + app("cpu: 1") + "}", text: "fits"},
	})
}

func TestFitIsNotSureOfResourcesOutsideTheTemplates(t *testing.T) {
	sized := "template: {spec: {" + app("cpu: 1") + "}}"
	const open = "template: {spec: {containers: [{name: a, image: a}]}}"
	checkFit(t, map[string]fitCase{
		"a sidecar's": {
			manifest: custom("scaler: {resources: {limits: {cpu: 1}}}, " + sized), status: 1, text: "spec.scaler.resources.limits",
		},
		"a device alone":      {manifest: custom("perNode: {limits: {example.com/fpga: 1}}, " + sized), status: 1, text: "spec.perNode"},
		"in units of its own": {manifest: custom("executor: {cores: 4, memory: 8g}, " + sized), status: 1, text: "spec.executor"},
		"beside the containers": {
			manifest: custom("model: {resources: {requests: {cpu: 40}}}, " + app("cpu: 1")), status: 1, text: "spec.model",
		},
		"of the main container": {manifest: custom("resources: {limits: {cpu: 2}}, " + app("cpu: 1")), status: 1, text: "spec.resources"},
		"a template among them": {
			manifest: custom("worker: {" + app("cpu: 9") + "}, " + app("cpu: 1")), status: 1, text: "TopologyAffinityError",
		},
		"a size that is open": {manifest: custom("numGPUs: 8, " + open), status: 1, text: "may or may not fit"},
		"an overlay": {
			manifest: custom("size: large, template: {spec: {containers: [{name: a}]}}"), status: 1, text: "what the operator adds",
		},
		"a setting of the app": {manifest: custom("params: {num-cpus: '0'}, " + sized), text: "fits"},
		"storage":              {manifest: custom("claim: {resources: {requests: {storage: 1Gi}}}, " + sized), text: "fits"},
		"an image alone":       {manifest: custom("backup: {image: b}, " + sized), text: "spec.backup looks like a container"},
		"another object's":     {manifest: pod(app("cpu: 1")) + "---\n" + custom("driver: {cores: 40}"), status: 2, text: "2 workloads"},
		"a tiny amount":        {manifest: pod(app(`cpu: "1e-999999999"`)), status: 2, text: "no quantity"},
		"a quoted Helm value":  {manifest: pod(app(`cpu: "{{ .Values.cpu }}"`)), status: 2, text: "Helm"},
		"below its containers'": {
			manifest: pod("resources: {requests: {cpu: 1}}, " + app("cpu: 40")), status: 2, text: "below that of its containers",
		},
		"a name that Nodes lack": {manifest: pod(app("kubernetes.io/batch-cpu: 1")), status: 1, text: "OutOfkubernetes.io/batch-cpu"},
	})
}

func TestFitFollowsPodLevelResourcesThroughTheVersions(t *testing.T) {
	empty := pod("resources: {}, " + app("cpu: 10"))
	whole := pod("resources: {limits: {cpu: 10, memory: 1Gi}}, " + app("cpu: 10"))
	checkFit(t, map[string]fitCase{
		"empty, before the fix": {manifest: pod("resources: {}, " + app("cpu: 2")), text: "It is BestEffort"},
		"empty, and it matters": {manifest: empty, status: 1, text: "the API server's version"},
		"empty, after the fix":  {edit: ofVersion(37), manifest: empty, status: 1, text: "does not fit"},
		"skipped":               {manifest: whole, text: "nothing tied to a zone"},
		"pinned":                {edit: ofVersion(33), manifest: whole, status: 1, text: "does not fit"},
		"of an unknown version": {edit: ofVersion(0), manifest: whole, status: 1, text: "may or may not fit"},
		"dropped without a gate": {
			edit: ofVersion(33), manifest: pod("resources: {limits: {cpu: 12}}, " + app("cpu: 10")), status: 1, text: "feature gate",
		},
	})
}

// runTwoReplicas leaves one CPU in zone 0, and three in zone 1.
func runTwoReplicas(r *node.Reading) {
	for i, cpus := range [][]int{{1, 2, 3, 9, 10}, {4, 5, 6, 12, 13}} {
		object, _ := nodetest.AddPod(r, "web-7d9f8c6b5-x2x9"+"bc"[i:i+1], corev1.PodRunning, node.Resources{CPUs: cpus})
		object.Containers[0].MemoryBytes = nodetest.Gi
	}
}

func TestFitCountsReplicas(t *testing.T) {
	const all = "--all-replicas"
	const apart = "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: a}]}}, "
	role := "{replicas: 2, template: {spec: {" + app("cpu: 5") + "}}}"
	checkFit(t, map[string]fitCase{
		"all run":              {edit: runTwoReplicas, manifest: deployment("2", app("cpu: 5")), text: "all of its replicas are running"},
		"all run, in JSON":     {edit: runTwoReplicas, manifest: deployment("2", app("cpu: 5")), flags: all + " -o json", text: `"fits": true`},
		"one more":             {edit: runTwoReplicas, manifest: deployment("3", app("cpu: 5")), status: 1, text: "2 of 3 fit"},
		"they are to grow":     {edit: runTwoReplicas, manifest: deployment("2", app("cpu: 9")), status: 1, text: "2 ask for other resources"},
		"some fit":             {manifest: deployment("3", app("cpu: 5")), text: "2 of 3 fit"},
		"all are asked for":    {manifest: deployment("3", app("cpu: 5")), flags: all, status: 1, text: "Not all replicas fit"},
		"all fit":              {manifest: deployment("2", app("cpu: 5")), flags: all, text: "2 of 2 fit"},
		"they keep apart":      {manifest: deployment("2", apart+app("cpu: 1")), flags: all, status: 1, text: "anti-affinity"},
		"each template alone":  {manifest: custom("a: " + role + ", b: " + role), text: "Each of the 2 templates"},
		"templates together":   {manifest: custom("a: " + role + ", b: " + role), flags: all, status: 1, text: "not known to fit: web-b"},
		"beside the container": {manifest: custom("p: {minReplicas: 3, " + app("cpu: 5") + "}"), flags: all, status: 1, text: "2 of 3 fit"},
	})
}

func TestFitIsNotSureOfAnUnsettledNode(t *testing.T) {
	startedAgo := func(ago time.Duration) func(*node.Reading) {
		return func(r *node.Reading) {
			r.KubeletStarted = r.At.Add(-ago)
			r.NodeAllocatable = append(r.NodeAllocatable, node.Request{Name: nodetest.NIC, Count: 2})
		}
	}
	bindOne := func(r *node.Reading) {
		object, _ := nodetest.AddPod(r, "bound", corev1.PodPending, node.Resources{})
		object.Containers[0].MilliCPU = 2000
	}
	withNIC := pod(app("cpu: 1, example.com/nic: 1"))
	checkFit(t, map[string]fitCase{
		"a plugin on its way":     {edit: startedAgo(2 * time.Second), manifest: withNIC, status: 1, text: "may or may not fit"},
		"a name without a plugin": {edit: startedAgo(time.Hour), manifest: withNIC, text: "fits"},
		"too large in any case": {
			edit: startedAgo(2 * time.Second), manifest: pod(app("cpu: 9, example.com/nic: 1")), status: 1, text: "does not fit",
		},
		"no device is needed":       {edit: startedAgo(2 * time.Second), manifest: pod(app("cpu: 1")), text: "fits"},
		"a pod awaits its CPUs":     {edit: bindOne, manifest: pod(app("cpu: 1")), status: 1, text: "pod ns/bound"},
		"which is nothing to a pod": {edit: bindOne, manifest: pod("containers: [{name: a}]"), text: "fits"},
	})
}

func TestFitHonoursRequiredAlignment(t *testing.T) {
	under := func(policy node.TopologyPolicy) func(*node.Reading) {
		return func(r *node.Reading) {
			runTwoReplicas(r)
			r.Policy.Topology = policy
		}
	}
	job := func(value, cpus string) string {
		metadata := "metadata: {annotations: {" + node.RequireAlignmentAnnotation + ": " + value + "}}"
		return "kind: Job\nspec: {template: {" + metadata + ", spec: {" + app("cpu: "+cpus) + "}}}"
	}
	checkFit(t, map[string]fitCase{
		"not required": {edit: under(node.BestEffort), manifest: job(`"false"`, "4"), text: "in zones node-0, node-1"},
		"required": {
			edit: under(node.BestEffort), manifest: job(`"true"`, "4"), status: 1,
			text: "AlignmentRequired: container a: the kubelet would admit",
		},
		"its remedy": {edit: under(node.BestEffort), manifest: job("True", "4"), status: 1, text: "cpu 3 instead of 4"},
		"aligned":    {edit: under(node.BestEffort), manifest: job(`"true"`, "3"), text: "in zone node-1"},
		"none":       {edit: under(node.TopologyNone), manifest: job(`"true"`, "1"), status: 1, text: "aligns nothing"},
		"no boolean": {manifest: job(`"al\eways"`, "1"), status: 1, text: `"al\x1bways"`},
	})
}
