//go:build e2e

package chart

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/controlplane"
)

func TestAPIServerAcceptsEveryRelease(t *testing.T) {
	cluster, err := controlplane.Start(t.Context(), controlplane.Options{WithoutCRD: true})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := cluster.Stop(); err != nil {
			t.Error(err)
		}
	})
	apply := []string{"apply", "--kubeconfig", cluster.Kubeconfig, "--cache-dir", t.TempDir(), "--validate=strict"}

	forEach(t, append(distributions(t), everything), func(t *testing.T, documents release) {
		var builtIn []string
		for kind, document := range documents {
			// Other projects' CRDs define these.
			if !slices.Contains([]string{"SecurityContextConstraints", "ServiceMonitor", "PrometheusRule"}, kind) {
				builtIn = append(builtIn, document)
			}
		}
		run(t, strings.Join(builtIn, "\n---\n"), "kubectl", append(apply, "--dry-run=server", "-f", "-")...)
	})
	t.Run("kustomization", func(t *testing.T) {
		output := run(t, "", "kubectl", append(apply, "-k", "../../deploy/manifests")...)
		for _, kind := range []string{"namespace/", "customresourcedefinition.", "daemonset.", "validatingadmissionpolicy."} {
			if !strings.Contains(output, kind) {
				t.Errorf("no %s was created:\n%s", kind, output)
			}
		}
	})
}

func TestExporterKnowsEverySetting(t *testing.T) {
	forEach(t, append(distributions(t), everything), func(t *testing.T, documents release) {
		root := t.TempDir()
		data := decode[corev1.ConfigMap](t, documents["ConfigMap"]).Data
		for key, name := range map[string]string{
			"config.yaml":    "daemon/config.yaml",
			"overrides.yaml": "daemon/config.yaml.d/overrides.yaml",
			"extra.yaml":     "extra/config.yaml",
		} {
			path := filepath.Join(root, name)
			if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(data[key]), 0o644)); err != nil {
				t.Fatal(err)
			}
		}
		dump := run(t, "", "resource-topology-exporter", "--dump-config=.andexit", root)
		if !strings.Contains(dump, "/host/sys") || strings.Contains(dump, "WARN") {
			t.Errorf("the exporter did not take the files as they are:\n%s", dump)
		}
	})
}

func TestNoDistributionMountsCredentials(t *testing.T) {
	forEach(t, distributions(t), func(t *testing.T, documents release) {
		pod := decode[appsv1.DaemonSet](t, documents["DaemonSet"]).Spec.Template.Spec
		for i, volume := range pod.Volumes {
			if volume.HostPath == nil {
				continue
			}
			if mount := pod.Containers[0].VolumeMounts[i]; mount.Name != volume.Name || !mount.ReadOnly {
				t.Errorf("%s is not mounted read-only: %+v", volume.HostPath.Path, mount)
			}
			path := volume.HostPath.Path
			isConfig := *volume.HostPath.Type == corev1.HostPathFile || strings.HasSuffix(path, ".d")
			if !isConfig && !strings.HasPrefix(path, "/sys/") && filepath.Base(path) != "pod-resources" {
				t.Errorf("%s is more than the exporter needs", path)
			}
		}
	})
}

func TestPrometheusRuleHoldsTheRuleFile(t *testing.T) {
	type rules struct {
		Groups []struct {
			Rules []struct {
				Alert, Expr, For    string
				Labels, Annotations map[string]string
			}
		}
	}
	file, err := os.ReadFile(chart + "/files/alerts.yaml")
	if err != nil {
		t.Fatal(err)
	}
	want := decode[rules](t, string(file))
	got := decode[struct{ Spec rules }](t, render(t, everything)["PrometheusRule"]).Spec
	if diff := cmp.Diff(want, got); diff != "" || len(got.Groups) == 0 {
		t.Errorf("-file +rendered:\n%s", diff)
	}
}

func TestBadValuesAreRefused(t *testing.T) {
	for value, want := range map[string]string{
		"kubelet.mountdir=true":         "mountdir",
		"kubelet.dir=var/lib/kubelet":   "/kubelet/dir",
		"scheduler.informerMode=shared": "Dedicated",
		"healthPort=80":                 "healthPort",
		"metrics.tlsSecret=tls":         "httptls",
		"metrics.mode=disabled,metrics.serviceMonitor.enabled=true": "needs metrics.mode",
		"openShiftSCC=true": "seLinuxType",
	} {
		if output, err := try(t, "", "helm", "template", chart, "--set", value); err == nil || !strings.Contains(output, want) {
			t.Errorf("%s: got %v, want a refusal with %q:\n%.500s", value, err, want, output)
		}
	}
}
