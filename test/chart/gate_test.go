//go:build e2e

package chart

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/testfiles"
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
	if rendered := template(t, "--set", "gate.enabled=true", "--kube-version", "v1.33.2-gke.1200"); !strings.Contains(rendered, `/kube-scheduler:v1.33.2"`) {
		t.Error("the scheduler's image is not of the cluster's version")
	}
}

func TestAPIServerAcceptsTheGateOnEveryDistribution(t *testing.T) {
	cluster := startCluster(t)
	for _, file := range distributions(t) {
		rendered := template(t, "--values", file, "--set", "gate.enabled=true", "--show-only", "templates/gate-[drw]*.yaml")
		run(t, rendered, "kubectl", "apply", "--kubeconfig", cluster.Kubeconfig, "--cache-dir", t.TempDir(), "--validate=strict", "--dry-run=server", "-f", "-")
	}
}

func TestLifeOfTheGate(t *testing.T) {
	cluster := startCluster(t)
	t.Setenv("KUBECONFIG", cluster.Kubeconfig)
	t.Setenv("HOME", t.TempDir())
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
	may := func(action string) bool {
		_, err := try(t, "", "kubectl", append([]string{"auth", "can-i", "--as=system:serviceaccount:default:rte-gate"}, strings.Fields(action)...)...)
		return err == nil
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
	for action, want := range map[string]bool{
		"create pods --subresource=binding": true, "patch pods --subresource=status": true, "update leases/rte-gate": true,
		"patch pods": false, "get secrets": false, "update noderesourcetopologies": false,
	} {
		if may(action) != want {
			t.Errorf("with its scheduler, the gate may %s: %t", action, !want)
		}
	}
	upgrade("gate.scheduler.enabled=false")
	if !may("watch pods") || may("create pods --subresource=binding") || may("patch pods --subresource=status") || may("delete pods") {
		t.Error("without its scheduler, the gate may do more or less than read")
	}

	upgrade("gate.scheduler.enabled=true")
	run(t, "", "helm", "uninstall", "rte")
	const kinds = "deployments,services,secrets,configmaps,leases,serviceaccounts,roles,rolebindings,clusterroles,clusterrolebindings,validatingwebhookconfigurations"
	if left := regexp.MustCompile(`.*/rte.*`).FindAllString(kubectl("get", kinds, "-o", "name"), -1); len(left) > 0 {
		t.Errorf("an uninstall leaves %v", left)
	}
}
