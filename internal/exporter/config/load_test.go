package config

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/accounting"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/testfiles"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/yamlfile"
)

const (
	daemonFile = "daemon/config.yaml"
	extraFile  = "extra/config.yaml"
)

type environment map[string]string

func load(t *testing.T, files testfiles.Tree, env environment, args ...string) (*Config, error) {
	return Load(append(args, files.Write(t)), func(name string) string { return env[name] }, nil)
}

func mustLoad(t *testing.T, files testfiles.Tree, env environment, args ...string) *Config {
	t.Helper()
	c, err := load(t, files, env, args...)
	testfiles.Must(t, err)
	return c
}

func dump(t *testing.T, c *Config) string {
	t.Helper()
	text, err := c.YAML()
	testfiles.Must(t, err)
	return string(text)
}

func TestFlagsBeatFilesWhichBeatTheEnvironment(t *testing.T) {
	c := mustLoad(t, testfiles.Tree{
		daemonFile: "nrtUpdater: {hostname: ''}\ntopologyExporter: {sleepInterval: 1s, metricsPort: 1, " +
			"heartbeatInterval: 1s}",
		daemonFile + ".d/10.yaml":  "topologyExporter: {sleepInterval: 2s, heartbeatInterval: 2s}",
		daemonFile + ".d/20.yaml":  "topologyExporter: {sleepInterval: 3000000000}",
		daemonFile + ".d/.hidden~": "not: [yaml",
		extraFile:                  "kubelet: {topologyManagerPolicy: restricted, topologyManagerScope: pod}",
	}, environment{"NODE_NAME": "Worker-1", "METRICS_PORT": "2", "TOPOLOGY_MANAGER_POLICY": "banana", "REFERENCE_POD_NAME": "other"},
		"-heartbeat-interval", "4s", "--topology-manager-scope=container", "--reference-container=ns/pod/c",
		"--logtostderr", "--vmodule=a=1")
	if c.NodeName != "worker-1" || c.Metrics.Port != 1 || c.PollInterval != 3*time.Second || c.Heartbeat != 4*time.Second ||
		c.TopologyPolicy != "restricted" || c.TopologyScope != "container" || c.OwnPod.String() != "ns/pod" || c.Warnings != nil {
		t.Errorf("%+v", c)
	}
}

func TestDropInsOfAConfigMap(t *testing.T) {
	root := testfiles.Tree{daemonFile + ".d/..2026_01_01/a.yaml": "global: {verbose: 7}"}.Write(t)
	dir := filepath.Join(root, daemonFile+".d")
	testfiles.Must(t, os.Symlink("..2026_01_01", filepath.Join(dir, "..data")))
	testfiles.Must(t, os.Symlink("..data/a.yaml", filepath.Join(dir, "a.yaml")))
	c, err := Load([]string{root, "--hostname=n"}, func(string) string { return "" }, nil)
	if err != nil || c.Verbosity != 7 || c.NodeName != "n" {
		t.Errorf("%+v, %v", c, err)
	}
}

const cleanDaemon = "nrtUpdater:\n  noPublish: true\ntopologyExporter:\n  sleepInterval: 30s\n  metricsMode: http\n"

var sameAsClean = map[string]string{
	"CRLF and BOM":    "\ufeff" + strings.ReplaceAll(cleanDaemon, "\n", "\r\n"),
	"empty documents": "---\n---\n# note\n" + cleanDaemon + "---\n",
	"JSON": "{\n\t\"nrtUpdater\": {\"noPublish\": true},\n\t\"topologyExporter\": {\"sleepInterval\": 3e+10, " +
		"\"metricsMode\": \"http\"}\n}",
	"upper case":     strings.ToUpper(cleanDaemon),
	"yes and quotes": strings.NewReplacer("true", "yes", "30s", "' 30s'").Replace(cleanDaemon),
	"empty section":  cleanDaemon + "global:\n",
	"dotted keys":    "nrtUpdater.noPublish: true\ntopologyExporter.sleepInterval: 30s\ntopologyExporter: {metricsMode: http}\n",
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	want := dump(t, mustLoad(t, nil, nil, "--no-publish", "--sleep-interval=30s", "--metrics-mode=http"))
	for name, content := range sameAsClean {
		if c := mustLoad(t, testfiles.Tree{daemonFile: content}, nil); dump(t, c) != want || c.Warnings != nil {
			t.Errorf("%s: warnings %q\n%s", name, c.Warnings, dump(t, c))
		}
	}
}

func TestBadFileIsRefusedByLineAndCause(t *testing.T) {
	for _, c := range []struct{ file, content, cause string }{
		{daemonFile, "topologyExporter:\n  sleepInterval: 10", `sleepInterval: line 2: "10" is not 0 or a duration`},
		{daemonFile, "scheduler: {informerMode: both}", "not one of Dedicated, Shared"},
		{daemonFile, "topologyExporter: {metricsPort: 70000}", "from 0 to 65535"},
		{daemonFile, "topologyExporter: {metricsTLS: {cipherSuites: [ROT13]}}", "TLS_AES_128_GCM_SHA256"},
		{daemonFile, "global: {debug: maybe}", "not one of true, false"},
		{daemonFile, "global: {debug: true, Debug: false}", "global.debug stands twice"},
		{daemonFile, "global: true", "expected keys and values"},
		{daemonFile, cleanDaemon + "---\n" + cleanDaemon, "second YAML document"},
		{daemonFile, strings.Repeat("#", 5<<20), "limit of 4 MiB"},
		{extraFile, "kubelet: {topologyManagerScope: banana}", "not one of container, pod"},
		{extraFile, "resourceExclude: {worker: cpu}", "expected a list"},
		{extraFile, "podExclude: [{namePattern: '[a'}]", "not a shell pattern"},
	} {
		_, err := load(t, testfiles.Tree{c.file: c.content}, nil)
		testfiles.Refused(t, err, c.file, c.cause)
	}
}

func TestBadArgumentsAreRefused(t *testing.T) {
	for args, cause := range map[string]string{
		"docter":                               "neither a subcommand",
		"--oneshot true /etc":                  "unexpected argument",
		"--hostname=a/b":                       "not a node's name",
		"--podresources-socket=tcp://host:1":   "unix://",
		"--kubelet-configz=http://host/config": "https://",
		"--sleep-interval=-1s":                 "duration",
	} {
		_, err := Load(strings.Fields(args), func(string) string { return "" }, nil)
		testfiles.Refused(t, err, cause)
	}
}

func TestUnknownKeyNamesTheNearest(t *testing.T) {
	for content, nearest := range map[string]string{
		"topologyExporter: {sleepIntervall: 1s}": "topologyExporter.sleepInterval",
		"global: {noPublish: true}":              "nrtUpdater.noPublish",
		"resourceMonitr: {sysfsRoot: /x}":        "resourceMonitor",
	} {
		warnings := mustLoad(t, testfiles.Tree{daemonFile: content}, nil).Warnings
		if len(warnings) != 1 || !strings.Contains(warnings[0], daemonFile) || !strings.HasSuffix(warnings[0], " "+nearest) {
			t.Errorf("%s: %q", content, warnings)
		}
	}
}

const exclusions = `
resourceExclude: {Worker-1: [example.com/GPU], "*": [Memory], worker-2: [cpu]}
podExclude: [{namespacePattern: "kube-*", namePattern: "*"}]
`

func TestExclusionLists(t *testing.T) {
	c := mustLoad(t, testfiles.Tree{extraFile: exclusions}, nil, "--hostname=worker-1")
	settings := c.Exclusions()
	if !slices.Equal(settings.ExcludedResources, []corev1.ResourceName{"memory", "example.com/GPU"}) ||
		!slices.Equal(settings.ExcludedPods, []accounting.PodPattern{{Namespace: "kube-*", Name: "*"}}) {
		t.Errorf("%+v", settings)
	}
	if len(c.Warnings) != 1 || !strings.Contains(c.Warnings[0], "lists memory") {
		t.Errorf("warnings %q", c.Warnings)
	}
}

func TestDumpLoadsAsItself(t *testing.T) {
	first := dump(t, mustLoad(t, testfiles.Tree{extraFile: exclusions}, nil, "--hostname=123", "--watch-namespace=null",
		"--metrics-tls-min-version=versiontls13",
		"--metrics-tls-cipher-suites=TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256,TLS_AES_128_GCM_SHA256",
		"--reference-container=a/b/c", "--add-nrt-owner=false"))
	if second := dump(t, mustLoad(t, testfiles.Tree{daemonFile: first}, nil)); second != first ||
		!strings.Contains(first, "minTLSVersion: VersionTLS13") {
		t.Errorf("%s\nbecame\n%s", first, second)
	}
}

func TestKubeletDirectoryIsInferred(t *testing.T) {
	root := testfiles.Tree{"state/cpu_manager_state": ""}.Write(t)
	for args, want := range map[string]string{
		"-v=2": "/var/lib/kubelet",
		"--podresources-socket=unix:///k/pod-resources/kubelet.sock":   "/k",
		"--podresources-socket=unix:///host-podresources/kubelet.sock": "/var/lib/kubelet",
		"--kubelet-config-file=" + root + "/state/config.yaml":         root + "/state",
		"--kubelet-config-file=" + root + "/config.yaml":               "/var/lib/kubelet",
	} {
		if got := mustLoad(t, nil, nil, args).KubeletDir; got != want {
			t.Errorf("%s gives %s, want %s", args, got, want)
		}
	}
}

func FuzzAcceptedFileSurvivesADump(f *testing.F) {
	for _, content := range sameAsClean {
		f.Add([]byte(content))
	}
	f.Add([]byte("resourceMonitor: {resourceExclude: {a: &x [b], c: *x}}\ntopologyExporter: {podExclude: [{namePattern: a}]}"))
	read := func(content []byte) (*Config, error) {
		l := newLoader()
		documents, err := yamlfile.Parse(content)
		if err == nil && len(documents) > 0 {
			err = l.readMapping("fuzz", "", documents[0], l.daemonSchema("fuzz"))
		}
		return l.Config, err
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		if c, err := read(content); err == nil {
			if _, err := read([]byte(dump(t, c))); err != nil {
				t.Fatalf("%v in\n%s", err, dump(t, c))
			}
		}
	})
}

func TestKAITurnsOffWhatOnlyACacheNeedsUnlessItIsSet(t *testing.T) {
	noEnvironment := func(string) string { return "" }
	c, err := Load([]string{"--scheduler=KAI"}, noEnvironment, nil)
	if err != nil || c.Fingerprint || c.Heartbeat != 0 {
		t.Errorf("by default: %+v, %v", c, err)
	}
	root := testfiles.Tree{"daemon/config.yaml": "{scheduler: {name: kai}, topologyExporter: {heartbeatInterval: 5s}}"}.Write(t)
	if c, err = Load([]string{"--pods-fingerprint", root}, noEnvironment, nil); err != nil || !c.Fingerprint ||
		c.Heartbeat != 5*time.Second || c.Scheduler != "kai" {
		t.Errorf("when set: %+v, %v", c, err)
	}
}
