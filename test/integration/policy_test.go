package integration

import (
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/controlplane"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/pki"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/simkubelet"
)

const policyAttribute = "topologyManagerPolicy"

func TestPolicyFollowsAKubeletRestart(t *testing.T) {
	t.Parallel()
	n := newNode(t, setup{})
	// Outside the kubelet's directory no event marks the file's change: only the new socket does.
	config := writeFile(t, filepath.Join(t.TempDir(), "config.yaml"), kubeletConfig("single-numa-node"))
	n.start("--kubelet-config-file=" + config)
	n.awaitAttribute(policyAttribute, "single-numa-node")

	restart := n.Kubelet.BeginRestart()
	must(t, restart.Through(simkubelet.SocketDown))
	writeFile(t, config, kubeletConfig("restricted"))
	must(t, restart.Finish())
	n.awaitAttribute(policyAttribute, "restricted")
}

func TestEditedConfigurationWaitsForTheKubeletsRestart(t *testing.T) {
	t.Parallel()
	const warning = `level=WARN.*the kubelet has not been restarted`
	for _, when := range []string{"running", "stopped"} {
		t.Run("the exporter is "+when, func(t *testing.T) {
			t.Parallel()
			n, d := startedNode(t, "--sleep-interval=100ms")
			if when == "stopped" {
				d.stop()
			}
			writeFile(t, n.Kubelet.ConfigFile, kubeletConfig("restricted"))
			if when == "stopped" {
				d = n.start()
			}
			d.awaitLog(warning)
			n.touchAndAwait()
			for _, version := range n.objects.Since(0) {
				if got := version.Attribute(policyAttribute); got != "single-numa-node" {
					t.Errorf("the policy became %q", got)
				}
			}
			must(t, n.Kubelet.BeginRestart().Finish())
			n.awaitAttribute(policyAttribute, "restricted")
		})
	}
}

func kubeletConfig(policy string) string {
	return "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\ncpuManagerPolicy: static\nmemoryManagerPolicy: Static\ntopologyManagerPolicy: " + policy
}

func TestFailedRereadKeepsTheLastPolicy(t *testing.T) {
	t.Parallel()
	n, d := startedNode(t, "--sleep-interval=100ms")
	writeFile(t, n.Kubelet.ConfigFile, "{broken")
	d.awaitLog(`level=WARN.*config.yaml`)
	n.awaitLists(3)
	if got := n.touchAndAwait().Attribute(policyAttribute); got != "single-numa-node" {
		t.Errorf("the policy became %q", got)
	}
	d.expectLoggedOnce(`level=WARN.*config.yaml`)
}

func TestPolicyComesFromANestedDropInUnlessAFlagGivesIt(t *testing.T) {
	t.Parallel()
	n := newNode(t, setup{})
	dropIns := t.TempDir()
	writeFile(t, filepath.Join(dropIns, "20-dir", "x.conf"), kubeletConfig("best-effort"))
	d := n.start("--kubelet-config-dir=" + dropIns)
	n.awaitAttribute(policyAttribute, "best-effort")
	d.awaitLog("x.conf")
	d.stop()

	n.start("--kubelet-config-dir="+dropIns, "--topology-manager-policy=restricted")
	n.awaitAttribute(policyAttribute, "restricted")
}

func TestUnknownPolicyIsLeftOutWithAWarning(t *testing.T) {
	t.Parallel()
	n := newNode(t, setup{})
	must(t, os.Remove(n.Kubelet.ConfigFile))
	d := n.start()
	if v := n.awaitTruth(); v.Attribute(policyAttribute)+v.Attribute("topologyManagerScope") != "" {
		t.Errorf("the attributes are %v", v.Attributes)
	}
	d.awaitLog(`level=WARN.*policy`)
}

// configz is a kubelet's HTTPS port that answers only to one token.
type configz struct {
	*httptest.Server
	caFile string
}

const configzToken = "exporter-token"

func startConfigz(t *testing.T, host string) configz {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", net.JoinHostPort(host, "0"))
	if err != nil && host == "::1" {
		t.Skipf("this machine has no IPv6 loopback: %v", err)
	}
	must(t, err)
	authority, err := pki.NewAuthority("kubelet-ca")
	must(t, err)
	serving, err := authority.IssueServing("kubelet")
	must(t, err)
	server := &httptest.Server{Listener: listener, TLS: &tls.Config{Certificates: []tls.Certificate{serving.TLS}}, Config: &http.Server{
		ErrorLog: log.New(io.Discard, "", 0),
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/configz" || r.Header.Get("Authorization") != "Bearer "+configzToken {
				w.WriteHeader(http.StatusForbidden)
				return
			}
			fmt.Fprint(w, `{"kubeletconfig":{"topologyManagerPolicy":"restricted","cpuManagerPolicy":"static","memoryManagerPolicy":"Static"}}`)
		}),
	}}
	server.StartTLS()
	t.Cleanup(server.Close)
	return configz{server, writeFile(t, filepath.Join(t.TempDir(), "ca.crt"), string(authority.CertPEM))}
}

// useToken gives the daemon a bearer token. The API server goes by the proxy's certificate.
func (n *node) useToken(token string) {
	n.t.Helper()
	config := rest.CopyConfig(n.proxy.Config)
	config.BearerToken = token
	must(n.t, controlplane.WriteKubeconfig(n.kubeconfig, config))
}

func TestConfigzAtTheNodesAddressBeatsTheFile(t *testing.T) {
	t.Parallel()
	for _, host := range []string{"127.0.0.1", "::1"} {
		t.Run(host, func(t *testing.T) {
			t.Parallel()
			kubelet := startConfigz(t, host)
			n := newNode(t, setup{})
			n.useToken(configzToken)
			object, err := n.plane.Nodes().Get(bounded(t), n.Name, metav1.GetOptions{})
			must(t, err)
			object.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: host}}
			object.Status.DaemonEndpoints.KubeletEndpoint.Port = int32(kubelet.Listener.Addr().(*net.TCPAddr).Port)
			_, err = n.plane.Nodes().UpdateStatus(bounded(t), object, metav1.UpdateOptions{})
			must(t, err)

			n.start("--kubelet-configz=auto", "--kubelet-ca-file="+kubelet.caFile)
			if v := n.awaitAttribute(policyAttribute, "restricted"); v.Index != 0 {
				t.Errorf("the first object was %s", n.objects.Since(0)[0])
			}
		})
	}
}

func TestConfigzIsVerifiedUnlessToldOtherwise(t *testing.T) {
	t.Parallel()
	url := "--kubelet-configz=" + startConfigz(t, "127.0.0.1").URL + "/configz"
	n := newNode(t, setup{})
	n.useToken(configzToken)
	d := n.start(url)
	d.awaitLog(`level=WARN.*--kubelet-ca-file`)
	if got := n.awaitTruth().Attribute(policyAttribute); got == "restricted" {
		t.Error("the policy came from a server that was not verified")
	}
	d.stop()

	n.start(url, "--kubelet-insecure-skip-tls-verify")
	n.awaitAttribute(policyAttribute, "restricted")
}

func TestForbiddenConfigzNamesThePermission(t *testing.T) {
	t.Parallel()
	kubelet := startConfigz(t, "127.0.0.1")
	n := newNode(t, setup{})
	d := n.start("--kubelet-configz="+kubelet.URL+"/configz", "--kubelet-ca-file="+kubelet.caFile)
	n.awaitTruth()
	d.expectLoggedOnce(`level=WARN.*nodes/configz`)
}

func TestConfigzThatNeverAnswersHoldsUpNoWrite(t *testing.T) {
	t.Parallel()
	// Nothing accepts, so the kernel completes each connection and leaves it silent.
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	n, _ := startedNode(t, "--kubelet-configz=https://"+listener.Addr().String()+"/configz", "--sleep-interval=50ms")
	// Each of these polls asks for /configz, which takes two seconds to fail. Waiting for it would outlast the test's patience.
	n.awaitLists(100)
	n.awaitTruth(n.runApp("app"))
}
