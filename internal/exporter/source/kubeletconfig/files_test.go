package kubeletconfig

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/relay/volume"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/testfiles"
)

const clean = `apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cpuManagerPolicy: static
topologyManagerPolicy: single-numa-node
`

const cleanJSON = "{\n\t\"cpuManagerPolicy\": \"static\",\n\t\"topologyManagerPolicy\":\"single-numa-node\"\n}"

var cleanPolicy = node.Policy{Topology: node.SingleNUMANode, Scope: node.ContainerScope, CPU: node.CPUStatic, Memory: node.MemoryNone}

func expectPolicy(t *testing.T, files Files, want node.Policy) {
	t.Helper()
	got, err := files.Read()
	testfiles.Must(t, err)
	if diff := cmp.Diff(want, got.Policy, cmpopts.IgnoreFields(node.Policy{}, "Source")); diff != "" {
		t.Error(diff)
	}
}

func mainFile(t *testing.T, content string) Files {
	return Files{Main: filepath.Join(testfiles.Tree{"config.yaml": content}.Write(t), "config.yaml")}
}

var sameAsClean = map[string]string{
	"clean":           clean,
	"CRLF and BOM":    "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
	"empty documents": "---\n# nothing\n---\n" + clean + "---\n",
	"kubeadm's kinds": "kind: ClusterConfiguration\n---\n" + clean + "---\nkind: KubeProxyConfiguration\n",
	"JSON with tabs":  cleanJSON,
	"saved /configz":  `{"kubeletconfig":` + cleanJSON + "}",
	"value's case":    strings.ReplaceAll(clean, "static", "Static"),
	"foreign fields":  clean + "featureGates: {LongGone: maybe}\nmaxPods: many\n",
	"repeated keys":   "cpuManagerPolicy: none\nlogging: {}\nlogging: {}\n" + clean,
	"blank scope":     clean + "topologyManagerScope: \"\"\ntopologyManagerPolicyOptions:\n",
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for name, content := range sameAsClean {
		t.Run(name, func(t *testing.T) { expectPolicy(t, mainFile(t, content), cleanPolicy) })
	}
}

func TestDoubtfulFileNamesTheCause(t *testing.T) {
	for content, cause := range map[string]string{
		"apiVersion: v1\nkind: Config\n":                                     "this is a kubeconfig",
		"clusters: []\nusers: []\n":                                          "this is a kubeconfig",
		"kind: ConfigMap\n":                                                  `the kind is "ConfigMap"`,
		"# only a comment\n":                                                 "is empty",
		clean + "---\n" + clean:                                              "2 documents",
		clean + "TopologyManagerScope: pod\n":                                "the kubelet ignores the key TopologyManagerScope",
		clean + "topologyManagerScope: banana\n":                             `topologyManagerScope: "banana" is not one of container, pod`,
		clean + "topologyManagerScope: [pod]\n":                              "topologyManagerScope of type",
		"KUBELET_ARGS=--cpu-manager-policy=static\n":                         "expected keys and values",
		clean + topologyOptionsKey + ": {" + node.MaxZonesOption + ": many}": "not a number of zones",
	} {
		_, err := mainFile(t, content).Read()
		testfiles.Refused(t, err, "config.yaml", cause)
	}
}

func TestDropInsAreMergePatchesInLexicalOrder(t *testing.T) {
	root := testfiles.Tree{
		"kubelet.conf": clean + "memoryManagerPolicy: Static\n" + topologyOptionsKey +
			": {gone: \"true\", kept: \"true\"}\n",
		"kubelet.conf.d/10-a.conf":       "topologyManagerPolicy: best-effort\ntopologyManagerScope: pod\n",
		"kubelet.conf.d/20-dir/x.conf":   "topologyManagerPolicy: restricted\nmemoryManagerPolicy: null\n",
		"kubelet.conf.d/30-options.conf": `{"` + topologyOptionsKey + `": {"gone": null, "` + node.MaxZonesOption + `": "34"}}`,
		"kubelet.conf.d/40-empty.conf":   "",
		"kubelet.conf.d/99-backup.conf~": "topologyManagerPolicy: none\n",
	}.Write(t)
	main := filepath.Join(root, "kubelet.conf")
	expectPolicy(t, Files{Main: main}, node.Policy{
		Topology: node.Restricted, Scope: node.PodScope, CPU: node.CPUStatic, Memory: node.MemoryNone,
		TopologyOptions: map[string]string{"kept": "true", node.MaxZonesOption: "34"},
	})

	alone := node.Policy{Topology: node.Restricted, Scope: node.PodScope, CPU: node.CPUNone, Memory: node.MemoryNone,
		TopologyOptions: map[string]string{node.MaxZonesOption: "34"}}
	absent := filepath.Join(root, "absent")
	expectPolicy(t, Files{Main: absent, MainOptional: true, DropIns: main + ".d"}, alone)
	expectPolicy(t, Files{Main: main + ".d"}, alone)
	_, err := Files{Main: absent, DropIns: main + ".d"}.Read()
	testfiles.Refused(t, err, absent)
}

func TestCPUOptionsAreMergedToo(t *testing.T) {
	root := testfiles.Tree{
		"config.yaml":             clean + cpuOptionsKey + ": {align-by-socket: \"true\"}\n",
		"config.yaml.d/10-a.conf": cpuOptionsKey + ": {align-by-socket: null, full-pcpus-only: \"true\"}\n",
	}.Write(t)
	want := cleanPolicy
	want.CPUOptions = map[string]string{node.FullPCPUsOnlyOption: "true"}
	expectPolicy(t, Files{Main: filepath.Join(root, "config.yaml")}, want)
}

func TestConfigzURLBracketsIPv6(t *testing.T) {
	if got := ConfigzURL("fd00::1", 10250); got != "https://[fd00::1]:10250/configz" {
		t.Error(got)
	}
}

func TestRealDistributions(t *testing.T) {
	corpus := testfiles.Corpus(t, "kubelet-configs")
	expected := testfiles.ReadJSON[map[string]node.Policy](t, filepath.Join(corpus, "expect.json"))
	if len(expected) == 0 {
		t.Fatal("the corpus has no files")
	}
	for name, want := range expected {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(corpus, name)
			if info, err := os.Stat(path); err == nil && info.IsDir() {
				path = filepath.Join(path, "config.json")
			}
			expectPolicy(t, Files{Main: path}, want)
		})
	}
}

func FuzzPolicyIsValidOrRefused(f *testing.F) {
	for _, content := range sameAsClean {
		f.Add([]byte(content))
	}
	f.Add([]byte("a: &a {topologyManagerScope: pod}\n<<: *a\n" + topologyOptionsKey + ": *a\n"))
	f.Fuzz(func(t *testing.T, content []byte) {
		policy, err := mergeAll([]volume.File{{Path: "fuzz", Content: content}}, nil)
		if err == nil && (policy.Scope != node.PodScope && policy.Scope != node.ContainerScope || policy.Topology == "" ||
			policy.CPU == "" || policy.Memory == "") {
			t.Fatalf("%+v", policy)
		}
	})
}
