package integration

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/k8stopologyawareschedwg/podfingerprint"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/faultproxy"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/nrtwatch"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/role"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/simkubelet"
)

func TestWorksUnderUpstreamsNarrowRoles(t *testing.T) {
	t.Parallel()
	for name, r := range map[string]role.Role{"manifests": role.Upstream(), "operator": role.Operator()} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := newNode(t, setup{role: r})
			n.run(simkubelet.BurstablePod("burstable"))
			first := n.runApp("first")
			began := time.Now()
			d := n.start("--sleep-interval=200ms")
			if v := n.awaitTruth(first); !slices.Equal(v.OwnerReferences, n.wantedOwner()) {
				t.Errorf("the owner is %v", v.OwnerReferences)
			}
			second := n.runApp("second")
			n.awaitTruth(first, second)
			n.awaitTruthFrom(n.deleteObject(), first, second)
			n.touchAndAwait()

			d.expectLoggedOnce(`level=WARN.*role.*watch of pods`)
			d.expectLoggedOnce(`level=WARN.*role.*watch of noderesourcetopologies`)
			if failures := d.Log.Lines("level=ERROR"); len(failures) > 0 {
				t.Errorf("a narrow role is no failure: %q", failures)
			}
			refused := n.requests(func(r faultproxy.Request) bool {
				return r.Resource == "pods" || r.Resource == "noderesourcetopologies" && r.Verb == faultproxy.Watch
			})
			// Each of the two is asked for again after a second at the least, and then at gaps that grow by half or more.
			if most := 2 * (3 + math.Log(time.Since(began).Seconds())/math.Log(1.5)); float64(refused) > most {
				t.Errorf("%d forbidden requests, want at most %.0f", refused, most)
			}
		})
	}
}

// ownPod creates the daemon's pod and returns the environment that names it.
func (n *node) ownPod() (*corev1.Pod, []string) {
	n.t.Helper()
	pod := n.run(simkubelet.BurstablePod("exporter"))
	return pod, []string{"NODE_NAME=" + n.Name, "REFERENCE_NAMESPACE=" + pod.Namespace, "REFERENCE_POD_NAME=" + pod.Name, "REFERENCE_CONTAINER_NAME=app"}
}

func (n *node) awaitCondition(pod *corev1.Pod, kind corev1.PodConditionType, status corev1.ConditionStatus, reason string) {
	n.t.Helper()
	eventually(n.t, fmt.Sprintf("%s=%s %s", kind, status, reason), func() bool {
		stored, err := n.plane.Pods(pod.Namespace).Get(bounded(n.t), pod.Name, metav1.GetOptions{})
		must(n.t, err)
		return slices.ContainsFunc(stored.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == kind && c.Status == status && (status == corev1.ConditionTrue || c.Reason == reason)
		})
	})
}

func TestReadinessConditionsFollowTheCycle(t *testing.T) {
	t.Parallel()
	n := newNode(t, setup{role: role.Operator(), plane: ownPlane(t)})
	pod, env := n.ownPod()
	startDaemon(t, n.flags("--sleep-interval=200ms"), env...)
	n.awaitCondition(pod, "PodresourcesFetched", corev1.ConditionTrue, "")
	n.awaitCondition(pod, "NodeTopologyUpdated", corev1.ConditionTrue, "")

	isStatusWrite := func(r faultproxy.Request) bool { return r.Resource == "pods/status" }
	before := n.requests(isStatusWrite)
	n.awaitLists(5)
	if after := n.requests(isStatusWrite); after != before {
		t.Errorf("%d writes of conditions that did not change", after-before)
	}

	n.Kubelet.SetFaults(simkubelet.Faults{List: simkubelet.InternalError})
	n.awaitCondition(pod, "PodresourcesFetched", corev1.ConditionFalse, "ScanFailed")
	n.Kubelet.SetFaults(simkubelet.Faults{})
	n.awaitCondition(pod, "PodresourcesFetched", corev1.ConditionTrue, "")

	must(t, n.plane.DeleteCRD(bounded(t)))
	n.awaitCondition(pod, "NodeTopologyUpdated", corev1.ConditionFalse, "UpdateFailed")
	must(t, n.plane.InstallCRD(bounded(t)))
	n.awaitCondition(pod, "NodeTopologyUpdated", corev1.ConditionTrue, "")
}

// mountedSocket shows the socket's directory under another name, as a pod's mount does, so that it leads to no state file.
func (n *node) mountedSocket() string {
	n.t.Helper()
	mount := filepath.Join(n.Dir, "host-podresources")
	must(n.t, os.Symlink(filepath.Dir(n.Kubelet.Socket), mount))
	return "unix://" + filepath.Join(mount, "kubelet.sock")
}

func TestRunsWithTheDeployersArguments(t *testing.T) {
	t.Parallel()
	n := newNode(t, setup{role: role.Operator()})
	own, env := n.ownPod()
	app := n.runApp("app")
	startDaemon(t, []string{
		"--kubeconfig=" + n.kubeconfig, "--sleep-interval=10s", "--sysfs=" + n.Kubelet.Sysfs, "--podresources-socket=" + n.mountedSocket(),
		"-v=2", "--pods-fingerprint=true", "--notify-file=" + n.NotifyFile, "--kubelet-config-file=" + n.Kubelet.ConfigFile,
	}, env...)
	n.awaitTruth(app)
	n.awaitAttribute(policyAttribute, "single-numa-node")
	n.awaitCondition(own, "NodeTopologyUpdated", corev1.ConditionTrue, "")
	n.touchAndAwait()
}

func TestRunsWithTheOperatorsArguments(t *testing.T) {
	t.Parallel()
	n := newNode(t, setup{role: role.Operator()})
	own, env := n.ownPod()
	app := n.runApp("app")
	must(t, os.Remove(filepath.Dir(n.NotifyFile)))
	extra := writeFile(t, filepath.Join(t.TempDir(), "config.yaml"), "kubelet: {topologyManagerPolicy: restricted, topologyManagerScope: pod}")
	d := startDaemon(t, []string{
		"--kubeconfig=" + n.kubeconfig, "--sleep-interval=10s", "--sysfs=" + n.Kubelet.Sysfs, "--podresources-socket=" + n.mountedSocket(),
		"--kubelet-dir=" + t.TempDir(), "--notify-file=" + n.NotifyFile, "--config=" + extra, "--metrics-mode=httptls", "--metrics-certs-dir=" + t.TempDir(),
		"--refresh-node-resources", "--add-nrt-owner=false", "--pods-fingerprint", "--pods-fingerprint-method=all",
	}, append(env, "METRICS_ADDRESS=127.0.0.1", "METRICS_PORT=0")...)

	v := n.awaitTruth(own, app)
	if v.Attribute(policyAttribute) != "restricted" || v.Attribute("topologyManagerScope") != "pod" || len(v.OwnerReferences) > 0 {
		t.Errorf("attributes %v, owner %v", v.Attributes, v.OwnerReferences)
	}
	d.awaitLog("tracking node resources")
	n.awaitCondition(own, "NodeTopologyUpdated", corev1.ConditionTrue, "")
}

func TestExclusionListsChangeTheNumbersButNotTheFingerprint(t *testing.T) {
	t.Parallel()
	n := newNode(t, setup{})
	n.addNICs()
	pods := []*corev1.Pod{n.runApp("ignored-app"), n.run(simkubelet.GuaranteedPod("counted", "1", "1Gi"))}
	d := startDaemon(t, n.flags(configRoot(t, "", fmt.Sprintf(`
resourceExclude: {%s: [memory], "*": [example.com/nic], other-node: [cpu]}
podExclude: [{namespacePattern: "worker-*", namePattern: "ignored-*"}]`, n.Name))))

	v := n.awaitAmounts(0, "cpu", [3]int64{4, 3, 2})
	for _, excluded := range []corev1.ResourceName{"memory", nic} {
		if _, listed := amounts(v, 0, excluded); listed {
			t.Errorf("%s is published", excluded)
		}
	}
	if !v.Hashes(pods...) {
		t.Errorf("the fingerprint is not that of both pods: %s", v)
	}
	d.expectLoggedOnce(`level=WARN.*memory`)
}

func TestWatchNamespaceCountsOnlyItsPods(t *testing.T) {
	t.Parallel()
	n := newNode(t, setup{})
	empty := n.Kubelet.Available()
	pod := n.runApp("app")
	n.start("--watch-namespace=elsewhere")
	n.await("an empty node under the pod's fingerprint", func(v nrtwatch.Version) bool { return v.Offers(empty) && v.Hashes(pod) })
}

func TestStatusFilesHoldTheFingerprintsPods(t *testing.T) {
	t.Parallel()
	n := newNode(t, setup{})
	statusFile, dumpDir := filepath.Join(t.TempDir(), "status.json"), t.TempDir()
	startDaemon(t, n.flags(), "PFP_STATUS_FILE="+statusFile, "PFP_STATUS_DUMP="+dumpDir)
	var pods []*corev1.Pod
	for i := range 11 {
		pods = append(pods, n.run(simkubelet.GuaranteedPod(fmt.Sprint("app-", i), "100m", "100Mi")))
		n.awaitTruth(pods...)
	}
	isLatest := func(status podfingerprint.Status) bool {
		return status.NodeName == n.Name && status.FingerprintComputed == nrtwatch.Fingerprint(pods...) && len(status.Pods) == len(pods)
	}
	eventually(t, "the status file", func() bool { return isLatest(readJSON[podfingerprint.Status](t, statusFile)) })
	eventually(t, "the last ten statuses", func() bool {
		history := readJSON[[]podfingerprint.Status](t, filepath.Join(dumpDir, strings.ReplaceAll(n.Name, ".", "_")))
		return len(history) == 10 && slices.ContainsFunc(history, isLatest)
	})
}

func readJSON[T any](t *testing.T, path string) (value T) {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	must(t, json.Unmarshal(content, &value))
	return value
}
