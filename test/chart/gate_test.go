//go:build e2e

package chart

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/testfiles"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/controlplane"
)

func TestTheGateIsOffUnlessAskedFor(t *testing.T) {
	// With gate=null the values are as --reuse-values leaves them after a release that had no gate.
	for _, rendered := range []string{template(t), template(t, "--set", "gate=null")} {
		if strings.Contains(rendered, "topology-gate") {
			t.Error("the defaults render the gate")
		}
	}
	for value, want := range map[string]string{
		"gate.enabled=true,gate.tlsSecret=own":       "go together",
		"gate.enabled=true,gate.scheduler=null":      "--reset-then-reuse-values",
		"gate.scheduler.name=default-scheduler":      "/gate/scheduler/name",
		"gate.enabled=true,gate.scheduler.name=null": "name is empty",
		"gate.patience=0s":                           "/gate/patience",
	} {
		if output, err := try(t, "", "helm", "template", chart, "--set", value); err == nil || !strings.Contains(output, want) {
			t.Errorf("%s: got %v, want a refusal with %q:\n%.500s", value, err, want, output)
		}
	}
}

func TestTheSchedulersTagExists(t *testing.T) {
	for version, tag := range map[string]string{"v1.33.2-gke.1200": "v1.33.2", "v1.31.100-akslts": "v1.31.0", "v1.34": "v1.34.0"} {
		if rendered := template(t, "--set", "gate.enabled=true", "--kube-version", version); !strings.Contains(rendered, "/kube-scheduler:"+tag+`"`) {
			t.Errorf("the scheduler's image for %s is not %s", version, tag)
		}
	}
}

func TestTheGatesOptions(t *testing.T) {
	cluster := startCluster(t)
	for values, c := range map[string]struct{ has, lacks []string }{
		"gate.hostNetwork=true": {[]string{"hostNetwork: true", "--webhook-address=:10271", "maxUnavailable: 1}"}, []string{":10250"}},
		"gate.certManager.enabled=true": {
			[]string{"cert-manager.io/inject-ca-from: default/exporter-gate", "secretName: exporter-gate-issued", "selfSigned"},
			[]string{"caBundle", "kind: Secret"},
		},
		"gate.openShiftServiceCA=true": {
			[]string{"serving-cert-secret-name: exporter-gate-issued", "inject-cabundle"}, []string{"caBundle", "kind: Secret"},
		},
		"gate.failClosed.namespaceSelector.matchLabels.pinned=strict": {has: []string{"failurePolicy: Fail\n    #", "/validate/fail-closed"}},
		"gate.namespaceSelector.matchLabels.pinned=some":              {[]string{"pinned: some"}, []string{"fail-closed"}},
		"gate.scheduler.extraArgs={--v=4}":                            {has: []string{`- "--v=4"`}},
		"gate.preemption.enabled=true":                                {has: []string{"/validate/victim"}},
		"gate.preemption.enabled=false":                               {lacks: []string{"/validate/victim"}},
		"gate.scheduler.enabled=false":                                {lacks: []string{"/validate/victim"}},
		"gate.replicas=1":                                             {lacks: []string{"kind: PodDisruptionBudget"}},
	} {
		rendered := template(t, "--set", "gate.enabled=true", "--set", values)
		for _, text := range slices.Concat(c.has, c.lacks) {
			if strings.Contains(rendered, text) != slices.Contains(c.has, text) {
				t.Errorf("%s is wrong about %q", values, text)
			}
		}
		dryRunGate(t, cluster, "--set", values)
	}
}

// dryRunGate leaves out the kinds that need another project's CRD.
func dryRunGate(t *testing.T, cluster *controlplane.ControlPlane, args ...string) {
	rendered := template(t, append(args, "--set", "gate.enabled=true", "--show-only", "templates/gate-[dprsw]*.yaml")...)
	run(t, rendered, "kubectl", "apply", "--kubeconfig", cluster.Kubeconfig, "--cache-dir", t.TempDir(), "--validate=strict", "--dry-run=server", "-f", "-")
}

func TestAPIServerAcceptsTheGateOnEveryDistribution(t *testing.T) {
	cluster := startCluster(t)
	for _, file := range distributions(t) {
		dryRunGate(t, cluster, "--values", file)
	}
}

func TestLifeOfTheGate(t *testing.T) {
	cluster := startCluster(t)
	useCluster(t, cluster)
	kubectl := func(args ...string) string { return run(t, "", "kubectl", args...) }
	upgrade := func(values string) {
		run(t, "", "helm", "upgrade", "--install", "rte", chart, "--set", "gate.enabled=true", "--set", values)
	}
	// certificate returns the one in the Secret, which the webhook's CA must vouch for.
	certificate := func() []byte {
		secret := decode[corev1.Secret](t, kubectl("get", "secret", "rte-gate", "-o", "yaml"))
		hooks := decode[registrationv1.ValidatingWebhookConfiguration](t, kubectl("get", "validatingwebhookconfiguration", "rte-gate", "-o", "yaml"))
		pair, err := tls.X509KeyPair(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey])
		testfiles.Must(t, err)
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM(hooks.Webhooks[0].ClientConfig.CABundle)
		_, err = pair.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: "rte-gate.default.svc", CurrentTime: time.Now().AddDate(9, 0, 0)})
		testfiles.Must(t, err)
		return pair.Leaf.Raw
	}
	expectRights := func(account string, rights map[string]bool) {
		t.Helper()
		for action, want := range rights {
			_, err := try(t, "", "kubectl", append([]string{"auth", "can-i", "--as=system:serviceaccount:default:" + account}, strings.Fields(action)...)...)
			if (err == nil) != want {
				t.Errorf("%s may %s: %t", account, action, !want)
			}
		}
	}

	upgrade("image.tag=first")
	first := certificate()
	upgrade("image.tag=second")
	if !bytes.Equal(certificate(), first) {
		t.Error("an upgrade replaced the certificate")
	}
	kubectl("annotate", "secret", "rte-gate", "--overwrite", "--field-manager=helm", fmt.Sprint("resource-topology-exporter/not-after=", time.Now().AddDate(0, 6, 0).Unix()))
	run(t, "", "helm", "upgrade", "rte", chart, "--reuse-values", "--force-conflicts")
	if bytes.Equal(certificate(), first) {
		t.Error("an upgrade in its last year kept the certificate")
	}
	const bind, nominate, evict = "create pods --subresource=binding", "patch pods --subresource=status", "delete pods"
	expectRights("rte-gate-scheduler", map[string]bool{
		bind: true, nominate: true, "update leases/rte-gate": true, "patch noderesourcetopologies": true, "patch pods": false, "get secrets": false,
	})
	expectRights("rte-gate", map[string]bool{
		bind: false, nominate: true, evict: true, "list poddisruptionbudgets": true, "patch pods": false, "get secrets": false,
	})
	testGateWritesOnlyItsReservations(t)
	upgrade("gate.preemption.enabled=false")
	expectRights("rte-gate", map[string]bool{nominate: true, evict: false})
	upgrade("gate.scheduler.enabled=false")
	expectRights("rte-gate", map[string]bool{"watch pods": true, nominate: false, evict: false, "create events": false})
	upgrade("gate.scheduler.enabled=false,gate.steering.enabled=true")
	expectRights("rte-gate", map[string]bool{bind: false, nominate: true, evict: true})

	upgrade("gate.scheduler.enabled=true")
	run(t, "", "helm", "uninstall", "rte")
	const kinds = "poddisruptionbudgets,validatingadmissionpolicies,deployments,services,secrets,configmaps,leases,serviceaccounts,roles,rolebindings,clusterroles,clusterrolebindings,validatingwebhookconfigurations"
	if left := regexp.MustCompile(`.*/rte.*`).FindAllString(kubectl("get", kinds, "-o", "name"), -1); len(left) > 0 {
		t.Errorf("an uninstall leaves %v", left)
	}
}

// No gate runs here, so a binding fails if it is sent to the webhook that fails closed.
func TestTheWebhookSkipsTheExtendersBindings(t *testing.T) {
	cluster := startCluster(t)
	useCluster(t, cluster)
	run(t, "", "helm", "install", "rte", chart, "--set", "gate.enabled=true,gate.failClosed.namespaceSelector.matchLabels.pinned=strict")
	run(t, "", "kubectl", "label", "namespace", "default", "pinned=strict")
	bind := func(flags ...string) string {
		const binding = `{"apiVersion": "v1", "kind": "Binding", "metadata": {"name": "absent"}, "target": {"name": "worker"}}`
		args := append(flags, "create", "--raw", "/api/v1/namespaces/default/pods/absent/binding", "-f", "-")
		answer, _ := try(t, binding, "kubectl", args...)
		return answer
	}
	awaitAnswer(t, "failed calling webhook", func() string { return bind() })
	awaitAnswer(t, `pods "absent" not found`, func() string { return bind("--as=system:serviceaccount:default:rte-gate-scheduler") })
}

func testGateWritesOnlyItsReservations(t *testing.T) {
	const object = "{apiVersion: topology.node.k8s.io/v1alpha2, kind: NodeResourceTopology, metadata: {name: worker}, zones: []}"
	run(t, object, "kubectl", "create", "-f", "-")
	patch := func(body string) (string, error) {
		return try(t, "", "kubectl", "patch", "noderesourcetopology", "worker", "--as=system:serviceaccount:default:rte-gate", "--type=merge", "-p", body)
	}
	for _, body := range []string{`{"zones": [{"name": "node-0", "type": "Node"}]}`, `{"metadata": {"annotations": {"other": "a"}}}`} {
		awaitAnswer(t, "a gate may change only its reservations", func() string {
			output, _ := try(t, "", "kubectl", "patch", "noderesourcetopology", "worker", "--as=system:serviceaccount:default:rte-gate",
				"--dry-run=server", "--type=merge", "-p", body)
			return output
		})
	}
	if output, err := patch(`{"metadata": {"annotations": {"resource-topology-exporter/reservations": "{}"}}}`); err != nil {
		t.Errorf("the gate cannot reserve: %s", output)
	}
}
