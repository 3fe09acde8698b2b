package integration

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/pki"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/simkubelet"
)

func metricsFlags(mode string, more ...string) []string {
	return slices.Concat([]string{"--metrics-mode=" + mode, "--metrics-ip=127.0.0.1", "--metrics-port=0"}, more)
}

func TestMetricsTellOfZonesWritesAndFailures(t *testing.T) {
	t.Parallel()
	n, d := startedNode(t, metricsFlags("http")...)
	pod := n.runApp("secret-name")
	n.awaitTruth(pod)
	n.Kubelet.SetFaults(simkubelet.Faults{List: simkubelet.InternalError})
	must(t, n.Touch())
	d.awaitHealth("/readyz", false)
	n.Kubelet.SetFaults(simkubelet.Faults{})
	must(t, n.Kubelet.Forget(pod))

	var page string
	for _, sample := range []string{
		`rte_zone_resource_capacity{node="NODE",resource="cpu",zone="node-0"} 4`,
		`rte_zone_resource_allocatable{node="NODE",resource="cpu",zone="node-0"} 3`,
		`rte_zone_resource_available{node="NODE",resource="cpu",zone="node-0"} 1`,
		`rte_noderesourcetopology_writes_total{node="NODE",operation="create",trigger="periodic"} 1`,
		`rte_noderesourcetopology_writes_total{node="NODE",operation="update",trigger="reactive"} [1-9]`,
		`rte_podresource_api_call_failures_total{function_name="\w+",node="NODE"} [1-9]`,
		`rte_publish_latency_seconds_count{node="NODE",trigger="reactive"} [1-9]`,
		`rte_last_success_timestamp_seconds{node="NODE"} [1-9]`,
		`rte_torn_readings_total{node="NODE",reason="pod_missing"} [1-9]`,
		`rte_cycle_failures_total{node="NODE",stage="\w+"} [1-9]`,
		`rte_fingerprint_source_info{node="NODE",source=".+"} 1`,
		`rte_operation_delay_milliseconds{node="NODE",operation_name="\w+",trigger="\w+"} `,
		`rte_wakeup_delay_milliseconds{node="NODE",trigger="\w+"} `,
		`rte_build_info{.+} 1`,
	} {
		pattern := regexp.MustCompile("(?m)^" + strings.ReplaceAll(sample, "NODE", n.Name))
		page = d.awaitMetrics(sample, pattern.MatchString)
	}
	if strings.Contains(page, pod.Name) {
		t.Errorf("a label carries a pod's name:\n%s", page)
	}
}

func TestOnlyRealCallsCountAsFailedCalls(t *testing.T) {
	t.Parallel()
	n := newNode(t, setup{})
	must(t, n.Kubelet.Backdate())
	d := n.start(metricsFlags("http")...)
	n.awaitTruth()
	n.Kubelet.SetFaults(simkubelet.Faults{List: simkubelet.InternalError})
	before := n.Kubelet.Calls().List
	must(t, n.Touch())
	d.awaitHealth("/readyz", false)
	for i := range 40 {
		must(t, n.Bind(bounded(t), simkubelet.BurstablePod(fmt.Sprint("web-", i))))
	}
	d.awaitMetrics("one failure for each refused call", func(page string) bool {
		return strings.Contains(page, fmt.Sprintf(`failures_total{function_name="list",node=%q} %d`+"\n", n.Name, n.Kubelet.Calls().List-before))
	})
}

// installServingCert writes a certificate from a new authority, and returns that authority.
func installServingCert(t *testing.T, dir string) *pki.Authority {
	t.Helper()
	authority, err := pki.NewAuthority("metrics-ca")
	must(t, err)
	pair, err := authority.IssueServing("metrics")
	must(t, err)
	writeFile(t, filepath.Join(dir, "tls.key"), string(pair.KeyPEM))
	writeFile(t, filepath.Join(dir, "tls.crt"), string(pair.CertPEM))
	return authority
}

func (d *daemon) scrapeOverTLS(config *tls.Config) error {
	reply, err := get(d.t, &http.Client{Transport: &http.Transport{TLSClientConfig: config}}, "https://"+d.address("metrics")+"/metrics")
	if err == nil && !strings.Contains(reply.body, "rte_build_info") {
		return fmt.Errorf("status %d: %s", reply.status, reply.body)
	}
	return err
}

func TestMetricsCertificateIsSelfSignedThenLoadedAndRotated(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	_, d := startedNode(t, metricsFlags("httptls", "--metrics-certs-dir="+dir)...)
	must(t, d.scrapeOverTLS(&tls.Config{InsecureSkipVerify: true}))
	for _, which := range []string{"the first certificate", "the rotated certificate"} {
		trust := &tls.Config{RootCAs: installServingCert(t, dir).Pool()}
		eventually(t, which, func() bool { return d.scrapeOverTLS(trust) == nil })
	}
}

func TestMetricsDemandAVerifiedClientAndTheMinimumVersion(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	authority := installServingCert(t, dir)
	stranger, err := pki.NewAuthority("metrics-ca")
	must(t, err)
	_, d := startedNode(t, metricsFlags("httptls", "--metrics-certs-dir="+dir, "--metrics-want-cli-auth", "--metrics-tls-min-version=VersionTLS13",
		"--metrics-client-ca-file="+writeFile(t, filepath.Join(dir, "ca.crt"), string(authority.CertPEM)))...)

	for name, test := range map[string]struct {
		signer     *pki.Authority
		maxVersion uint16
		served     bool
	}{
		"a client of the CA":    {signer: authority, served: true},
		"no certificate":        {},
		"another CA's client":   {signer: stranger},
		"a client with TLS 1.2": {signer: authority, maxVersion: tls.VersionTLS12},
	} {
		config := &tls.Config{RootCAs: authority.Pool(), MaxVersion: test.maxVersion}
		if test.signer != nil {
			pair, err := test.signer.IssueClient("prometheus")
			must(t, err)
			config.Certificates = []tls.Certificate{pair.TLS}
		}
		if err := d.scrapeOverTLS(config); (err == nil) != test.served {
			t.Errorf("%s: error %v, want served: %t", name, err, test.served)
		}
	}
}
