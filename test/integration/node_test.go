package integration

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/controlplane"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/faultproxy"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/nrtwatch"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/role"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/simnode"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/simkubelet"
)

const nic = corev1.ResourceName("example.com/nic")

var nodeCount atomic.Int64

// setup describes a test's node. The zero value is the small machine, under the chart's role, on the shared plane.
type setup struct {
	simkubelet.Options
	role  role.Role
	plane *controlplane.ControlPlane
}

// node is one test's own node, with a watch on its object and a proxy before the API server.
type node struct {
	*simnode.Node
	t          *testing.T
	plane      *controlplane.ControlPlane
	objects    *nrtwatch.Recorder
	proxy      *faultproxy.Proxy
	kubeconfig string
}

func newNode(t *testing.T, s setup) *node {
	t.Helper()
	ctx := bounded(t)
	n := &node{t: t, plane: cmp.Or(s.plane, plane)}
	var err error
	n.Node, err = simnode.New(ctx, n.plane.Client, fmt.Sprintf("worker-%d", nodeCount.Add(1)), s.Options)
	must(t, err)
	t.Cleanup(func() {
		must(t, n.Close())
		must(t, n.Deregister(bounded(t)))
	})

	if s.role.Topologies == nil {
		s.role = role.Chart()
	}
	identity, err := s.role.Grant(ctx, n.plane, n.Name)
	must(t, err)
	t.Cleanup(func() { must(t, role.Revoke(bounded(t), n.plane, n.Name)) })
	n.proxy, err = faultproxy.Start(ctx, identity)
	must(t, err)
	t.Cleanup(func() { must(t, n.proxy.Close()) })
	n.kubeconfig = filepath.Join(n.Dir, "kubeconfig")
	must(t, controlplane.WriteKubeconfig(n.kubeconfig, n.proxy.Config))

	n.objects, err = nrtwatch.Start(t.Context(), n.plane.Client, n.Name)
	must(t, err)
	return n
}

// startedNode returns a default node whose daemon has published it.
func startedNode(t *testing.T, flags ...string) (*node, *daemon) {
	t.Helper()
	n := newNode(t, setup{})
	d := n.start(flags...)
	n.awaitTruth()
	return n, d
}

// quietNode is startedNode with a kubelet that started long ago. One that has just started is asked again and again.
func quietNode(t *testing.T) (*node, *daemon) {
	t.Helper()
	n := newNode(t, setup{})
	must(t, n.Kubelet.Backdate())
	d := n.start()
	n.awaitTruth()
	return n, d
}

// flags points the binary at this node, with no poll or heartbeat to speak of. Later flags win.
func (n *node) flags(more ...string) []string {
	return slices.Concat(n.ExporterFlags(n.kubeconfig), []string{"--sleep-interval=1h", "--heartbeat-interval=0", "--health-address=127.0.0.1:0"}, more)
}

func (n *node) start(flags ...string) *daemon {
	n.t.Helper()
	return startDaemon(n.t, n.flags(flags...))
}

func (n *node) run(pod *corev1.Pod) *corev1.Pod {
	n.t.Helper()
	must(n.t, n.Run(bounded(n.t), pod))
	return pod
}

// runApp runs a Guaranteed pod of two CPUs and 1Gi.
func (n *node) runApp(name string) *corev1.Pod {
	n.t.Helper()
	return n.run(simkubelet.GuaranteedPod(name, "2", "1Gi"))
}

// addNICs registers a plugin with two devices in each zone of the small machine.
func (n *node) addNICs() {
	n.t.Helper()
	must(n.t, n.Kubelet.RegisterPlugin(nic, simkubelet.SmallMachine().Devices(2)))
}

// podWith returns a Guaranteed pod of one CPU and 1Gi that also asks for a resource.
func podWith(name string, resource corev1.ResourceName, quantity string) *corev1.Pod {
	return simkubelet.NewPod(name, simkubelet.NewContainer("app", simkubelet.Limits{"cpu": "1", "memory": "1Gi", resource: quantity}))
}

func (n *node) await(what string, accept func(nrtwatch.Version) bool) nrtwatch.Version {
	n.t.Helper()
	return n.awaitFrom(max(0, n.objects.Len()-1), what, accept)
}

func (n *node) awaitFrom(index int, what string, accept func(nrtwatch.Version) bool) nrtwatch.Version {
	n.t.Helper()
	version, err := n.objects.AwaitFrom(bounded(n.t), index, accept)
	if err != nil {
		n.t.Fatalf("waiting for %s: %v", what, err)
	}
	return version
}

func anyVersion(nrtwatch.Version) bool { return true }

// awaitTruth waits for an object that offers what the kubelet has free, under the fingerprint of these pods.
func (n *node) awaitTruth(hashed ...*corev1.Pod) nrtwatch.Version {
	n.t.Helper()
	return n.awaitTruthFrom(max(0, n.objects.Len()-1), hashed...)
}

func (n *node) awaitTruthFrom(index int, hashed ...*corev1.Pod) nrtwatch.Version {
	n.t.Helper()
	truth := n.Kubelet.Available()
	return n.awaitFrom(index, fmt.Sprintf("%v available and fingerprint %s", truth, nrtwatch.Fingerprint(hashed...)), func(v nrtwatch.Version) bool {
		return v.Offers(truth) && v.Hashes(hashed...)
	})
}

func (n *node) awaitAttribute(name, value string) nrtwatch.Version {
	n.t.Helper()
	return n.await(name+"="+value, func(v nrtwatch.Version) bool { return v.Attribute(name) == value })
}

// touchAndAwait touches the notification file and returns the acknowledgement.
func (n *node) touchAndAwait() nrtwatch.Version {
	n.t.Helper()
	next := n.objects.Len()
	must(n.t, n.Touch())
	return n.awaitFrom(next, "the acknowledgement of a touch", func(v nrtwatch.Version) bool { return v.Reason() == "reactive" })
}

// awaitLists waits until the kubelet has had so many more List calls.
func (n *node) awaitLists(count int) {
	n.t.Helper()
	target := n.Kubelet.Calls().List + count
	eventually(n.t, "calls of List", func() bool { return n.Kubelet.Calls().List >= target })
}

// forceCycle returns when the daemon has read the present state and acted on it: cycles do not overlap,
// so the one that made the first call ended before the second call.
func (n *node) forceCycle() {
	n.t.Helper()
	target := n.Kubelet.Calls().List + 2
	eventually(n.t, "a whole cycle", func() bool {
		must(n.t, n.Touch())
		return n.Kubelet.Calls().List >= target
	})
}

// requests counts the daemon's API requests of some kind.
func (n *node) requests(matches func(faultproxy.Request) bool) int {
	return len(slices.DeleteFunc(n.proxy.Requests(), func(r faultproxy.Request) bool { return !matches(r) }))
}

func (n *node) writes() int { return n.requests(faultproxy.Request.IsTopologyWrite) }

// edit changes the stored object as another writer would, and returns the index from which the answer is to be awaited.
func (n *node) edit(mergePatch string) int {
	n.t.Helper()
	before := n.objects.Len()
	edited, err := n.plane.Topologies().Patch(bounded(n.t), n.Name, types.MergePatchType, []byte(mergePatch), metav1.PatchOptions{})
	must(n.t, err)
	return n.awaitFrom(before, "the edit", func(v nrtwatch.Version) bool { return v.ResourceVersion == edited.ResourceVersion }).Index + 1
}

// deleteObject returns the index from which the answer is to be awaited.
func (n *node) deleteObject() int {
	n.t.Helper()
	before := n.objects.Len()
	must(n.t, n.plane.Topologies().Delete(bounded(n.t), n.Name, metav1.DeleteOptions{}))
	var deletion int
	eventually(n.t, "the deletion", func() bool {
		deletion = slices.IndexFunc(n.objects.Since(before), func(v nrtwatch.Version) bool { return v.Deleted })
		return deletion >= 0
	})
	return before + deletion + 1
}

// amounts returns a zone's capacity, allocatable and available, and whether it lists the resource.
func amounts(v nrtwatch.Version, zone int, name corev1.ResourceName) ([3]int64, bool) {
	for _, resource := range v.Zones[zone].Resources {
		if resource.Name == string(name) {
			return [3]int64{resource.Capacity.Value(), resource.Allocatable.Value(), resource.Available.Value()}, true
		}
	}
	return [3]int64{}, false
}

func (n *node) awaitAmounts(zone int, name corev1.ResourceName, want [3]int64) nrtwatch.Version {
	n.t.Helper()
	return n.await(fmt.Sprintf("%s in zone %d at %v", name, zone, want), func(v nrtwatch.Version) bool {
		got, listed := amounts(v, zone, name)
		return listed && got == want
	})
}
