//go:build e2e

package gate

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/exporterproc"
)

// addVolcano runs Volcano's scheduler with its default plugins. It opens no port unless it is told to.
func (r rig) addVolcano(binary, crds string) {
	r.kubectl("apply", "--server-side", "-f", crds)
	r.kubectl("wait", "--for=condition=Established", "crd", "--all")
	r.apply("{apiVersion: scheduling.volcano.sh/v1beta1, kind: Queue, metadata: {name: default}, spec: {weight: 1}}")
	// Volcano's controller, which does not run here, would open the queue.
	r.kubectl("patch", "queue", "default", "--subresource=status", "--type=merge", "-p", `{"status": {"state": "Open"}}`)
	flags := []string{"--kubeconfig=" + r.Kubeconfig, "--leader-elect=false", "--cache-dumper=false"}
	scheduler, err := exporterproc.Start(r.t.Context(), binary, flags, []string{"DEBUG_SOCKET_DIR=" + filepath.Join(r.Dir, "volcano")})
	must(r.t, err)
	r.t.Cleanup(func() { r.end("Volcano", scheduler) })
}

// createGang submits pods of 5 CPUs, of which a node's totals have room for three, and its zones for two.
func (r rig) createGang(size int) (pods []*corev1.Pod) {
	r.apply(fmt.Sprintf("{apiVersion: scheduling.volcano.sh/v1beta1, kind: PodGroup, metadata: {name: gang}, spec: {minMember: %d}}", size))
	inGang := func(pod *corev1.Pod) { pod.Annotations = map[string]string{"scheduling.k8s.io/group-name": "gang"} }
	for i := range size {
		pods = append(pods, r.create("volcano", fmt.Sprint("member-", i), 5, inGang))
	}
	return pods
}

func (r rig) addReadyNode(suffix string) *testNode {
	n := r.addNode(suffix, usual)
	r.kubectl("patch", "node", n.Name, "--subresource=status", "-p", `{"status": {"conditions": [{"type": "Ready", "status": "True"}]}}`)
	return n
}

func TestVolcano(t *testing.T) {
	binary, crds := os.Getenv("VOLCANO"), os.Getenv("VOLCANO_CRDS")
	if binary == "" {
		t.Skip("VOLCANO names no scheduler")
	}
	r := newCluster(t).start()
	r.behindService(r.gate, r.addGate())
	r.addVolcano(binary, crds)

	r.run("a gang that fits runs whole", func(r rig) {
		r.addReadyNode("a")
		r.addReadyNode("b")
		for _, pod := range r.createGang(4) {
			r.awaitRunning(pod)
		}
	})
	r.run("the member without a zone waits for room", func(r rig) {
		r.addReadyNode("a")
		r.createGang(3)
		var waiting []corev1.Pod
		r.eventually("two members to run", func() bool {
			waiting = slices.DeleteFunc(r.list(), func(pod corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning })
			return len(waiting) == 1
		})
		r.awaitRefusal(&waiting[0], noZone)
		roomy := r.addReadyNode("b")
		r.timed("the last member", func() { r.expectOn(&waiting[0], roomy) })
	})
}
