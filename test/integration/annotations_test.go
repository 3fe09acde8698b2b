package integration

import (
	"fmt"
	"net/http"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/diagnose/nodecheck"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/faultproxy"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/nrtwatch"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/role"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/simkubelet"
)

const (
	placementKey = "kai.scheduler/numa-placement-observed"
	groupsKey    = "kai.scheduler/numa-memory-groups-observed"
)

var kaiFlags = []string{"--scheduler=kai", "--annotate-pods"}

func newKAINode(t *testing.T, options simkubelet.Options) *node {
	t.Helper()
	return newNode(t, setup{Options: options, role: role.ChartForKAI()})
}

func (n *node) placementOf(pod *corev1.Pod) string { return n.annotationOf(pod, placementKey) }

func (n *node) annotationOf(pod *corev1.Pod, key string) string {
	n.t.Helper()
	stored, err := n.plane.Pods(n.Name).Get(bounded(n.t), pod.Name, metav1.GetOptions{})
	must(n.t, err)
	return stored.Annotations[key]
}

func (n *node) awaitPlacement(pod *corev1.Pod, want string) {
	n.t.Helper()
	eventually(n.t, "the annotation "+want, func() bool { return n.placementOf(pod) == want })
}

// setPlacement takes the value as JSON.
func (n *node) setPlacement(pod *corev1.Pod, value string) {
	n.t.Helper()
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%s}}}`, placementKey, value)
	_, err := n.plane.Pods(n.Name).Patch(bounded(n.t), pod.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	must(n.t, err)
}

func isPodPatch(r faultproxy.Request) bool { return r.Verb == faultproxy.Patch && r.Resource == "pods" }

func appOn(zone int) string {
	return fmt.Sprintf(`[{"zone":"node-%d","amount":{"cpu":"2","memory":"1073741824"}}]`, zone)
}

func TestPodIsAnnotatedOnceAndAgainOnlyIfThatIsUndone(t *testing.T) {
	t.Parallel()
	n := newKAINode(t, simkubelet.Options{})
	n.addNICs()
	d := n.start(kaiFlags...)
	burstable, bound := n.run(simkubelet.BurstablePod("web")), simkubelet.GuaranteedPod("bound", "1", "1Gi")
	withInit := podWithLargerInit()
	withInit.Spec.InitContainers[0].Resources = simkubelet.NewContainer("", simkubelet.Limits{"cpu": "3", "memory": "1Gi", nic: "1"}).Resources
	n.awaitPlacement(n.run(withInit), `[{"zone":"node-0","amount":{"cpu":"3","example.com/nic":"1","memory":"1073741824"}}]`)
	must(t, n.Bind(bounded(t), bound))

	d.stop()
	n.start(kaiFlags...)
	app := n.runApp("app")
	n.awaitPlacement(app, appOn(1))
	if got := n.annotationOf(app, groupsKey); got != `[{"memoryNodes":["node-1"],"amount":{"memory":"1073741824"}}]` {
		t.Errorf("the patch of the placement left the memory groups as %q", got)
	}
	n.setPlacement(app, "null")
	n.awaitPlacement(app, appOn(1))
	n.forceCycle()
	if patches := n.requests(isPodPatch); patches != 3 || n.placementOf(burstable)+n.placementOf(bound) != "" {
		t.Errorf("%d patches, want one for each of two pods and one for the removal", patches)
	}
}

func TestRecreatedPodNeverGetsTheOldOnesZones(t *testing.T) {
	t.Parallel()
	n := newKAINode(t, simkubelet.Options{})
	release := n.holdRequests(isPodPatch)
	n.start(kaiFlags...)
	old := n.runApp("app")
	eventually(t, "a patch", func() bool { return n.requests(isPodPatch) > 0 })
	// The object does not wait for it.
	n.await("the numbers", func(v nrtwatch.Version) bool { return v.Offers(n.Kubelet.Available()) })

	must(t, n.Delete(bounded(t), old))
	recreated := simkubelet.GuaranteedPod("app", "2", "1Gi")
	must(t, n.Bind(bounded(t), recreated))
	release()
	n.awaitPlacement(n.runApp("other"), appOn(0))
	if got := n.placementOf(recreated); got != "" {
		t.Errorf("the new pod has %s", got)
	}

	// A copy of a pod's manifest brings its annotation along.
	copied := simkubelet.BurstablePod("copied")
	copied.Annotations = map[string]string{placementKey: appOn(0)}
	n.awaitPlacement(n.run(copied), "")
}

func TestRefusedPatchIsReportedAndRetried(t *testing.T) {
	t.Parallel()
	n := newKAINode(t, simkubelet.Options{})
	n.proxy.Intercept(func(request faultproxy.Request, w http.ResponseWriter, _ *http.Request) bool {
		if isPodPatch(request) {
			w.WriteHeader(http.StatusForbidden)
		}
		return isPodPatch(request)
	})
	d := n.start(kaiFlags...)
	first, second := n.runApp("first"), n.runApp("second")
	n.await("the numbers", func(v nrtwatch.Version) bool { return v.Offers(n.Kubelet.Available()) })
	d.expectLoggedOnce(`level=WARN.*pods are not annotated`)
	n.expectFinding(nodecheck.Fail, "pod annotations", "missing or wrong on 2 pods", kaiFlags...)

	n.proxy.Intercept(nil)
	n.awaitPlacement(first, appOn(0))
	n.awaitPlacement(second, appOn(1))
}

func TestAgentThatKeepsOverwritingTheAnnotationIsNamed(t *testing.T) {
	t.Parallel()
	n := newKAINode(t, simkubelet.Options{})
	d := n.start(kaiFlags...)
	app := n.runApp("app")
	for range 5 {
		n.awaitPlacement(app, appOn(0))
		n.setPlacement(app, `"[]"`)
	}
	d.expectLoggedOnce(`level=WARN.*numaPlacementExporter`)
}

func TestIdleNodeMakesNoRequestForKAIAndDoctorAgrees(t *testing.T) {
	t.Parallel()
	n := newKAINode(t, simkubelet.Options{Config: simkubelet.Config{TopologyPolicy: "best-effort"}})
	// These flags leave the heartbeat at its default.
	startDaemon(t, append(n.ExporterFlags(n.kubeconfig), "--scheduler=kai", "--annotate-pods", "--sleep-interval=500ms"))
	n.awaitPlacement(n.runApp("app"), appOn(0))
	n.await("the numbers", func(v nrtwatch.Version) bool { return v.Offers(n.Kubelet.Available()) })
	before := len(n.proxy.Requests())
	n.awaitLists(24)
	if requests := n.proxy.Requests()[before:]; len(requests) > 0 {
		t.Errorf("an idle node made requests: %+v", requests)
	}
	expectText(t, n.command(0, "doctor", kaiFlags...), "as the scheduler recommends", "ok permission may patch pods",
		"ok pod annotations right on 1 pod", "0 failures")
	n.expectFinding(nodecheck.Warn, "pod annotations", "does not write them", "--scheduler=kai")
}

func TestDoctorMissesThePermissionToAnnotate(t *testing.T) {
	t.Parallel()
	newNode(t, setup{}).expectFinding(nodecheck.Fail, "permission", "may not patch pods", kaiFlags...)
}
