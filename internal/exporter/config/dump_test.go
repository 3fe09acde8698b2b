package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/testfiles"
)

// configured has the settings from which earlier releases made the dumps in testdata.
func configured(t *testing.T) *Config {
	return mustLoad(t, testfiles.Tree{extraFile: `
resourceExclude: {worker-1: [example.com/gpu]}
podExclude: [{namespacePattern: "kube-*", namePattern: "*"}]`}, nil,
		"--hostname=worker-1", "--sleep-interval=30s", "--reference-container=rte/exporter-x7k2p/exporter",
		"--topology-manager-policy=restricted",
		"--metrics-mode=httptls", "--metrics-tls-cipher-suites=TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256")
}

func TestDumpsOfEarlierReleasesLoad(t *testing.T) {
	files, err := filepath.Glob("testdata/dump-*.yaml")
	if err != nil || len(files) == 0 {
		t.Fatalf("found no dump: %v", err)
	}
	for _, file := range files {
		content, err := os.ReadFile(file)
		testfiles.Must(t, err)
		c := mustLoad(t, testfiles.Tree{daemonFile: string(content)}, nil)
		if diff := cmp.Diff(dump(t, configured(t)), dump(t, c)); diff != "" || c.Warnings != nil {
			t.Errorf("%s: warnings %q\n%s", file, c.Warnings, diff)
		}
	}
}

// upstreamKeys are the keys of upstream's settings (v0.25), by the JSON type that its decoder needs. Durations are numbers.
var upstreamKeys = map[string]string{
	"bool": `global.debug nrtUpdater.noPublish nrtUpdater.oneShot nrtUpdater.patchMode resourceMonitor.refreshNodeResources
		resourceMonitor.podSetFingerprint resourceMonitor.exposeTiming resourceMonitor.excludeTerminalPods
		topologyExporter.podReadinessEnable topologyExporter.addNRTOwnerEnable topologyExporter.metricsTLS.wantCliAuth`,
	"number": `global.verbose nrtUpdater.patchResync topologyExporter.sleepInterval topologyExporter.maxEventPerTimeUnit
		topologyExporter.timeUnitToLimitEvents topologyExporter.metricsPort`,
	"string": `global.kubeconfig nrtUpdater.hostname resourceMonitor.namespace resourceMonitor.sysfsRoot
		resourceMonitor.podSetFingerprintMethod resourceMonitor.podSetFingerprintStatusFile
		topologyExporter.referenceContainer.namespace topologyExporter.referenceContainer.podName
		topologyExporter.referenceContainer.containerName
		topologyExporter.topologyManagerPolicy topologyExporter.topologyManagerScope topologyExporter.kubeletConfigFile
		topologyExporter.podResourcesSocketPath topologyExporter.notifyFilePath topologyExporter.metricsMode topologyExporter.metricsAddress
		topologyExporter.metricsTLS.certsDir topologyExporter.metricsTLS.certFile topologyExporter.metricsTLS.keyFile
		topologyExporter.metricsTLS.minTLSVersion topologyExporter.metricsTLS.cipherSuites`,
	"array": `resourceMonitor.podExclude resourceMonitor.resourceExclude.worker-1`,
}

func TestDumpHasUpstreamsTypes(t *testing.T) {
	var dumped any
	testfiles.Must(t, yaml.Unmarshal([]byte(dump(t, configured(t))), &dumped))
	for want, keys := range upstreamKeys {
		for key := range strings.FieldsSeq(keys) {
			value := dumped
			for part := range strings.SplitSeq(key, ".") {
				mapping, _ := value.(map[string]any)
				value = mapping[part]
			}
			if jsonType(value) != want {
				t.Errorf("%s is %#v, want a %s", key, value, want)
			}
		}
	}
}

func jsonType(value any) string {
	switch value.(type) {
	case bool:
		return "bool"
	case float64:
		return "number"
	case string:
		return "string"
	case []any:
		return "array"
	}
	return "other"
}

func TestEnvironmentFillsAnEmptyReference(t *testing.T) {
	empty := dump(t, mustLoad(t, nil, nil))
	c := mustLoad(t, testfiles.Tree{daemonFile: empty}, environment{"REFERENCE_NAMESPACE": "rte", "REFERENCE_POD_NAME": "exporter"})
	if c.OwnPod.String() != "rte/exporter" {
		t.Errorf("the pod is %s", c.OwnPod)
	}
}
