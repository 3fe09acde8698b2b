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
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/labels"
)

func TestAPIServerAcceptsEveryRelease(t *testing.T) {
	cluster := startCluster(t)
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
	t.Run("the scheduler", func(t *testing.T) {
		run(t, "", "kubectl", append(apply, "--dry-run=server", "-k", "../../deploy/scheduler")...)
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

// hostPaths returns what a container mounts of the node, and fails the test if it could write there.
func hostPaths(t *testing.T, pod corev1.PodSpec, container corev1.Container) (paths []string) {
	for _, mount := range container.VolumeMounts {
		volume := pod.Volumes[slices.IndexFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })]
		if volume.HostPath != nil {
			paths = append(paths, volume.HostPath.Path)
			if !mount.ReadOnly {
				t.Errorf("%s can write to %s", container.Name, volume.HostPath.Path)
			}
		}
	}
	return paths
}

func TestTheTokenAndTheKubeletsDirectoryAreInDifferentContainers(t *testing.T) {
	forEach(t, distributions(t), func(t *testing.T, documents release) {
		pod := decode[appsv1.DaemonSet](t, documents["DaemonSet"]).Spec.Template.Spec
		relay, exporter := pod.Containers[0], pod.Containers[1]
		for _, path := range hostPaths(t, pod, exporter) {
			if !strings.HasPrefix(path, "/sys/") && filepath.Base(path) != "pod-resources" {
				t.Errorf("%s is more than the exporter needs", path)
			}
		}
		hasToken := slices.ContainsFunc(relay.VolumeMounts, func(mount corev1.VolumeMount) bool { return mount.Name == "token" })
		if hasToken || *pod.AutomountServiceAccountToken || len(relay.Ports) > 0 {
			t.Error("the relay has a token or a port")
		}
		mounted := hostPaths(t, pod, relay)
		// The first two arguments are the volume and the root.
		for _, argument := range relay.Args[2:] {
			_, path, _ := strings.Cut(argument, "=")
			if !slices.ContainsFunc(mounted, func(dir string) bool { return strings.HasPrefix(path+"/", dir+"/") }) {
				t.Errorf("%s is in none of the relay's mounts, %v", argument, mounted)
			}
		}
	})
}

func TestTheRelayCanBeLeftOut(t *testing.T) {
	if rendered := template(t, "--set", "relay.enabled=false"); strings.Contains(rendered, "/run/relay") || !strings.Contains(rendered, "kubeletConfigFile") {
		t.Error(rendered)
	}
}

// `helm upgrade --reuse-values` passes on the defaults of the release's old chart.
func TestRemovedDefaultsChangeNothing(t *testing.T) {
	if diff := cmp.Diff(template(t), template(t, "--set", "kubelet.mountDir=false,kubelet.maskedDirs={pods,pki,plugins}")); diff != "" {
		t.Error(diff)
	}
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

func TestNetworkPolicyOpensOnlyWhatTheExporterUses(t *testing.T) {
	documents := render(t, everything)
	policy := decode[networkingv1.NetworkPolicy](t, documents["NetworkPolicy"]).Spec
	pod := decode[appsv1.DaemonSet](t, documents["DaemonSet"]).Spec.Template
	if !labels.SelectorFromSet(policy.PodSelector.MatchLabels).Matches(labels.Set(pod.Labels)) {
		t.Errorf("%v does not select the pod", policy.PodSelector)
	}
	var ports []string
	for _, port := range slices.Concat(policy.Ingress[0].Ports, policy.Egress[0].Ports) {
		ports = append(ports, port.Port.String())
	}
	if got := strings.Join(ports, " "); got != "metrics 443 6443 10250 53 53" || len(policy.Ingress[0].From) != 1 {
		t.Errorf("the ports are %s, and metrics may be read by %v", got, policy.Ingress[0].From)
	}
	// A rule that names no peer would admit everyone.
	if bare := template(t, "--set", "networkPolicy.enabled=true", "--show-only", "templates/networkpolicy.yaml"); strings.Contains(bare, "ingress:") {
		t.Error(bare)
	}
}

func TestBadValuesAreRefused(t *testing.T) {
	for value, want := range map[string]string{
		"kubelet.configdir=/etc":        "configdir",
		"kubelet.mountDir=true":         "--set kubelet.mountDir=false,relay.enabled=true",
		"relay=null":                    "--reset-then-reuse-values",
		"kubelet.dir=var/lib/kubelet":   "/kubelet/dir",
		"scheduler.informerMode=shared": "Dedicated",
		"scheduler.name=KAI":            "kai",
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
