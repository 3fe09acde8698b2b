// Package scheduler tests what real schedulers make of the published object, between the daemon, a simulated kubelet
// and a real API server. The tests skip unless SCHEDULER, or KAI and KAI_CRDS, name those programs.
// EXPORTER names another exporter binary to test.
package scheduler

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/testfiles"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/controlplane"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/exporterproc"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/nrtwatch"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/simnode"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/simkubelet"
)

const (
	patience = 90 * time.Second
	gpu      = corev1.ResourceName("nvidia.com/gpu")
)

var must = testfiles.Must

// suite is what the tests of one scheduler share. They run one at a time, since a scheduler sees every node.
type suite struct {
	plane    *controlplane.ControlPlane
	exporter string
	nodes    int
}

func newSuite(t *testing.T, variables ...string) *suite {
	for _, name := range variables {
		if os.Getenv(name) == "" {
			t.Skip(name + " is not set")
		}
	}
	// No controller runs to lift the taint that this plugin gives a new Node.
	plane, err := controlplane.Start(t.Context(), controlplane.Options{APIServerFlags: []string{"--disable-admission-plugins=TaintNodesByCondition"}})
	must(t, err)
	t.Cleanup(func() { must(t, plane.Stop()) })
	s := &suite{plane: plane, exporter: os.Getenv("EXPORTER")}
	if s.exporter == "" {
		s.exporter, err = exporterproc.Build(t.Context(), t.TempDir())
		must(t, err)
	}
	return s
}

// testNode is the cluster's only node, with its exporter.
type testNode struct {
	*simnode.Node
	t     *testing.T
	plane *controlplane.ControlPlane
}

// bounded returns the context of one wait. It also works during cleanup.
func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), patience)
	t.Cleanup(cancel)
	return ctx
}

// startNode returns once the object is published. The Node's allocatable is so large that only zones can keep a pod off.
func (s *suite) startNode(t *testing.T, options simkubelet.Options, gpus []simkubelet.Device, exporterFlags ...string) *testNode {
	s.nodes++
	simulated, err := simnode.New(bounded(t), s.plane.Client, fmt.Sprint("worker-", s.nodes), options)
	must(t, err)
	t.Cleanup(func() {
		must(t, simulated.Close())
		must(t, simulated.Deregister(bounded(t)))
	})
	object, err := s.plane.Nodes().Get(bounded(t), simulated.Name, metav1.GetOptions{})
	must(t, err)
	object.Status.Capacity = corev1.ResourceList{"cpu": resource.MustParse("1000"), "memory": resource.MustParse("1Ti"), "pods": resource.MustParse("110")}
	if gpus != nil {
		must(t, simulated.Kubelet.RegisterPlugin(gpu, gpus))
		object.Status.Capacity[gpu] = *resource.NewQuantity(int64(len(gpus)), resource.DecimalSI)
	}
	object.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	_, err = s.plane.Nodes().UpdateStatus(bounded(t), object, metav1.UpdateOptions{})
	must(t, err)

	n := &testNode{simulated, t, s.plane}
	objects, err := nrtwatch.Start(t.Context(), s.plane.Client, n.Name)
	must(t, err)
	n.launch(s.exporter, append(n.ExporterFlags(s.plane.Kubeconfig), exporterFlags...))
	_, err = objects.Await(bounded(t), func(nrtwatch.Version) bool { return true })
	must(t, err)
	return n
}

// launch runs a program until the test ends.
func (n *testNode) launch(program string, args []string) *exporterproc.Exporter {
	process, err := exporterproc.Start(n.t.Context(), program, args, []string{"KUBECONFIG=" + n.plane.Kubeconfig})
	must(n.t, err)
	n.t.Cleanup(func() {
		process.Kill()
		if log := process.Stdout.String() + process.Log.String(); n.t.Failed() {
			n.t.Logf("the end of the log of %s:\n%s", filepath.Base(program), log[max(0, len(log)-4000):])
		}
	})
	return process
}

func (n *testNode) writeFile(name, content string) string {
	path := filepath.Join(n.Dir, name)
	must(n.t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func (n *testNode) eventually(what string, holds func() bool) {
	n.t.Helper()
	if err := wait.PollUntilContextCancel(bounded(n.t), 20*time.Millisecond, true, func(context.Context) (bool, error) { return holds(), nil }); err != nil {
		n.t.Fatalf("waiting for %s: %v", what, err)
	}
}

// submit creates a pod for a scheduler to place.
func (n *testNode) submit(scheduler string, pod *corev1.Pod) *corev1.Pod {
	pod.Namespace, pod.UID, pod.Spec.SchedulerName = n.Name, "", scheduler
	created, err := n.plane.Pods(n.Name).Create(bounded(n.t), pod, metav1.CreateOptions{})
	must(n.t, err)
	return created
}

// start has the kubelet admit a bound pod, which fails the test if it does not fit.
func (n *testNode) start(pod *corev1.Pod) *corev1.Pod {
	n.t.Helper()
	must(n.t, n.Kubelet.Admit(pod))
	must(n.t, n.Kubelet.StartApp(pod))
	must(n.t, n.SetPhase(bounded(n.t), pod, corev1.PodRunning))
	return pod
}

// twoZones has 7 and 8 CPUs to allocate.
func twoZones() simkubelet.Machine { return simkubelet.UniformMachine(2, 8, 16*simkubelet.Gi) }

func cpuPod(name string, cpus int) *corev1.Pod {
	return simkubelet.GuaranteedPod(name, fmt.Sprint(cpus), "1Gi")
}
