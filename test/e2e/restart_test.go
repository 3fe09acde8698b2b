//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/k8stopologyawareschedwg/podfingerprint"
)

func testKubeletRestart(t *testing.T) {
	truth := kubeletAmounts(t)
	for _, object := range versionsDuring(t, func() {
		// From the guest, since exec needs the kubelet.
		toucher := guest(t, "file="+exporterRoot+notifyFile+"; (while touch $file; do sleep 0.1; done) >/dev/null 2>&1 & echo $!")
		defer guest(t, "kill "+toucher)
		guest(t, "service stop kubelet; : >/tmp/restarted; service start kubelet")
		// The plugin's sockets are new once it has registered with the new kubelet.
		guest(t, "until [ /var/lib/kubelet/device-plugins/nic.sock -nt /tmp/restarted ]; do sleep 0.5; done")
		// Only a kubelet that is wholly back starts a pod.
		runPods(t, newPod("after-restart"))
	}) {
		for where, published := range publishedAmounts(object) {
			if published.Available > truth[where].Available {
				t.Errorf("version %s offers %d of %v, and only %d are free", object.ResourceVersion, published.Available, where, truth[where].Available)
			}
		}
	}
	awaitTruth(t)
}

func testRollingRestart(t *testing.T) {
	podName := func() string {
		return strings.TrimSpace(kubectl(t, "get", "pods", "--namespace", namespace, "-o", "name"))
	}
	before, oldPod := awaitTruth(t), podName()
	for _, object := range versionsDuring(t, func() {
		kubectl(t, "rollout", "restart", "--namespace", namespace, daemonSet)
		awaitRollout(t)
	}) {
		if diff := cmp.Diff(before.Zones, object.Zones); diff != "" {
			t.Errorf("version %s has other zones:\n%s", object.ResourceVersion, diff)
		}
		expectAttributes(t, object, map[string]string{
			podfingerprint.Attribute: attribute(before, podfingerprint.Attribute),
			"topologyManagerPolicy":  "single-numa-node",
		})
	}
	if podName() == oldPod {
		t.Errorf("%s was not replaced", oldPod)
	}
}

// versionsDuring returns every version of the object from before act until the exporter has written after it.
// The object's deletion fails the test.
func versionsDuring(t *testing.T, act func()) []*topology {
	t.Helper()
	history := followTopology(t)
	history.next()
	act()
	last := touchByExec(t, notifyFile)
	history.until("the write after it", func(object *topology) bool { return object.ResourceVersion == last.ResourceVersion })
	t.Logf("%d versions", len(history.versions))
	return history.versions
}
