// Package gate tests topology-gate between a real API server, the real kube-scheduler, and real exporters on
// simulated kubelets. A webhook and a scheduler see the whole cluster, so each test has a cluster of its own.
package gate

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/testfiles"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/controlplane"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/faultproxy"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/exporterproc"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/gateproc"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/repo"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/simnode"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/simkubelet"
)

const (
	patience = 2 * time.Minute
	ours     = gateproc.SchedulerName
	stock    = corev1.DefaultSchedulerName
)

var (
	must                                     = testfiles.Must
	exporterBinary, gateBinary, pluginBinary string

	otherGate = flag.String("gate", "", "the `path` of a gate to test in place of this one, such as an earlier release")
)

func TestMain(m *testing.M) {
	flag.Parse()
	dir, err := os.MkdirTemp("", "gate-")
	if err == nil {
		var errs [3]error
		exporterBinary, errs[0] = exporterproc.Build(context.Background(), dir)
		gateBinary, errs[1] = exporterproc.BuildGate(context.Background(), dir)
		pluginBinary, errs[2] = exporterproc.BuildPlugin(context.Background(), dir)
		err = errors.Join(errs[:]...)
		gateBinary = cmp.Or(*otherGate, gateBinary)
	}
	if err == nil {
		m.Run()
	}
	if err := errors.Join(err, os.RemoveAll(dir)); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// rig is a cluster with a gate, as one test or subtest sees it.
type rig struct {
	*controlplane.ControlPlane
	t      *testing.T
	gate   *gateproc.Gate
	runner *simnode.Runner
	// gateFlags are those of that gate.
	gateFlags []string
	// proxy stands between the gate and the API server.
	proxy *faultproxy.Proxy
	// namespace has the test's pods.
	namespace string
}

func newCluster(t *testing.T) rig {
	t.Parallel()
	// No controller runs to lift the taint that this plugin gives a new Node.
	plane, err := controlplane.Start(t.Context(), controlplane.Options{APIServerFlags: []string{"--disable-admission-plugins=TaintNodesByCondition"}})
	must(t, err)
	t.Cleanup(func() { must(t, plane.Stop()) })
	if gateproc.SchedulerBinary(plane) == "" {
		t.Skip("there is no kube-scheduler in " + plane.BinDir)
	}
	return rig{ControlPlane: plane, t: t, namespace: corev1.NamespaceDefault}
}

// start adds the gate, its scheduler and the default one. The webhook is not registered.
func (r rig) start(gateFlags ...string) rig {
	// The gate has the permissions that docs/gate.md gives it beside the cluster's own scheduler.
	r.kubectl("apply", "-f", "deploy/gate/own-scheduler.yaml")
	identity, err := r.ConfigFor("system:kube-scheduler")
	must(r.t, err)
	r.proxy, err = faultproxy.Start(r.t.Context(), identity)
	must(r.t, err)
	r.t.Cleanup(func() { must(r.t, r.proxy.Close()) })
	kubeconfig := filepath.Join(r.Dir, "gate.kubeconfig")
	must(r.t, controlplane.WriteKubeconfig(kubeconfig, r.proxy.Config))
	r.gateFlags = append(gateFlags, "--kubeconfig="+kubeconfig)
	r.gate = r.addGate()
	config, err := r.gate.SchedulerConfig(r.ctx())
	must(r.t, err)
	for _, config := range []string{config, gateproc.PlainConfig} {
		scheduler, err := gateproc.StartScheduler(r.ctx(), r.ControlPlane, gateproc.SchedulerBinary(r.ControlPlane), config, 1000)
		must(r.t, err)
		r.t.Cleanup(func() { r.end("a scheduler", scheduler) })
	}
	r.runner, err = simnode.StartRunner(r.t.Context(), r.Client)
	must(r.t, err)
	return r
}

// addGate starts another gate like the first.
func (r rig) addGate() *gateproc.Gate {
	gate, err := gateproc.Start(r.ctx(), r.ControlPlane, gateBinary, r.gateFlags...)
	must(r.t, err)
	r.t.Cleanup(func() { r.end("a gate", gate.Exporter) })
	return gate
}

// behindService registers the webhook of some gates.
func (r rig) behindService(gates ...*gateproc.Gate) *gateproc.Service {
	service, err := gateproc.StartService(r.ctx(), gates...)
	must(r.t, err)
	r.t.Cleanup(func() { must(r.t, service.Close()) })
	must(r.t, service.RegisterWebhook(r.ctx()))
	return service
}

func (r rig) end(what string, process *exporterproc.Exporter) {
	process.Kill()
	log := process.Log.String()
	if strings.Contains(log, "DATA RACE") || strings.Contains(log, "panic") {
		r.t.Errorf("%s:\n%s", what, log)
	} else if r.t.Failed() {
		r.t.Logf("the end of the log of %s:\n%s", what, log[max(0, len(log)-2000):])
	}
}

// run is a subtest whose nodes and pods are its own. It fails if a kubelet rejects one of them.
func (r rig) run(name string, test func(rig)) {
	r.t.Run(name, func(t *testing.T) {
		r.t = t
		r.namespace = strings.Join(strings.FieldsFunc(strings.ToLower(name), func(c rune) bool { return c < 'a' }), "-")
		r.namespace = strings.Trim(r.namespace[:min(len(r.namespace), 40)], "-")
		must(t, r.CreateNamespace(r.ctx(), r.namespace))
		t.Cleanup(func() { must(t, r.DeleteNamespace(r.ctx(), r.namespace)) })
		test(r)
		rejected, err := r.runner.Rejected()
		must(t, err)
		if i := slices.IndexFunc(rejected, func(pod string) bool { return strings.HasPrefix(pod, r.namespace+"/") }); i >= 0 {
			t.Errorf("a kubelet rejected %s", rejected[i])
		}
	})
}

// ctx returns the context of one wait. It also works during cleanup.
func (r rig) ctx() context.Context {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.t.Context()), patience)
	r.t.Cleanup(cancel)
	return ctx
}

func (r rig) eventually(what string, holds func() bool) {
	r.t.Helper()
	if err := wait.PollUntilContextCancel(r.ctx(), 25*time.Millisecond, true, func(context.Context) (bool, error) { return holds(), nil }); err != nil {
		r.t.Fatalf("waiting for %s: %v", what, err)
	}
}

// testNode has two zones, with 7 and 8 CPUs to allocate.
type testNode struct {
	*simnode.Node
	exporter *exporterproc.Exporter
}

// join adds a node with no exporter, whose kubelet does nothing by itself.
func (r rig) join(suffix string, config simkubelet.Config) *testNode {
	return r.joinAs(suffix, simkubelet.Options{Machine: simkubelet.UniformMachine(2, 8, 16*simkubelet.Gi), Config: config}, 15)
}

// joinAs is join for any machine. The Node's allocatable has so many CPUs.
func (r rig) joinAs(suffix string, options simkubelet.Options, cpus int) *testNode {
	n, err := simnode.New(r.ctx(), r.Client, r.namespace+"-"+suffix, options)
	must(r.t, err)
	r.t.Cleanup(func() {
		must(r.t, n.Close())
		must(r.t, n.Deregister(r.ctx()))
	})
	must(r.t, n.SetAllocatable(r.ctx(), simkubelet.Limits{"cpu": strconv.Itoa(cpus), "memory": "32Gi", "pods": "110"}))
	r.patchNode(n.Name, fmt.Sprintf(`{"metadata":{"labels":{"test":%q,%q:%q}}}`, r.namespace, corev1.LabelHostname, n.Name))
	return &testNode{Node: n}
}

func (r rig) patchNode(name, patch string) {
	_, err := r.Nodes().Patch(r.ctx(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	must(r.t, err)
}

// export returns once the node has an object.
func (r rig) export(n *testNode) *testNode {
	var err error
	n.exporter, err = exporterproc.Start(r.t.Context(), exporterBinary, append(n.ExporterFlags(r.Kubeconfig), "--kubelet-dir="+n.Kubelet.Dir), nil)
	must(r.t, err)
	r.t.Cleanup(n.exporter.Kill)
	r.eventually("the object of "+n.Name, func() bool {
		_, err := r.Topologies().Get(r.ctx(), n.Name, metav1.GetOptions{})
		return err == nil
	})
	return n
}

// addNode adds a node with an exporter, whose kubelet admits what is bound to it.
func (r rig) addNode(suffix string, config simkubelet.Config) *testNode {
	n := r.export(r.join(suffix, config))
	r.runner.Add(r.t.Context(), n.Node)
	return n
}

// create submits a pod for the test's own nodes. With the scheduler "none", the test binds it.
func (r rig) create(scheduler, name string, cpus int, edits ...func(*corev1.Pod)) *corev1.Pod {
	r.t.Helper()
	pod := simkubelet.GuaranteedPod(name, strconv.Itoa(cpus), "1Gi")
	pod.Namespace, pod.UID, pod.Spec.SchedulerName = r.namespace, "", scheduler
	pod.Spec.NodeSelector = map[string]string{"test": r.namespace}
	for _, edit := range edits {
		edit(pod)
	}
	pod, err := r.Pods(r.namespace).Create(r.ctx(), pod, metav1.CreateOptions{})
	must(r.t, err)
	return pod
}

func (r rig) get(pod *corev1.Pod) *corev1.Pod {
	r.t.Helper()
	pod, err := r.Pods(pod.Namespace).Get(r.ctx(), pod.Name, metav1.GetOptions{})
	must(r.t, err)
	return pod
}

func (r rig) delete(pod *corev1.Pod) {
	r.t.Helper()
	must(r.t, r.Pods(pod.Namespace).Delete(r.ctx(), pod.Name, metav1.DeleteOptions{}))
}

func (r rig) bind(pod *corev1.Pod, n *testNode) error {
	return gateproc.Bind(r.ctx(), r.Client, pod, n.Name)
}

// runOn binds a new pod, and returns once it runs.
func (r rig) runOn(n *testNode, name string, cpus int, edits ...func(*corev1.Pod)) *corev1.Pod {
	r.t.Helper()
	pod := r.create("none", name, cpus, edits...)
	r.eventually("the binding of "+name, func() bool { return r.bind(pod, n) == nil })
	return r.awaitRunning(pod)
}

func (r rig) awaitRunning(pod *corev1.Pod) *corev1.Pod {
	r.t.Helper()
	r.eventually(pod.Name+" to start", func() bool {
		pod = r.get(pod)
		return pod.Status.Phase != corev1.PodPending
	})
	if pod.Status.Phase != corev1.PodRunning {
		r.t.Fatalf("%s is %s on %s", pod.Name, pod.Status.Reason, pod.Spec.NodeName)
	}
	return pod
}

// awaitRefusal returns once the scheduler has put a reason into the pod's status.
func (r rig) awaitRefusal(pod *corev1.Pod, reason string) {
	r.t.Helper()
	r.eventually(pod.Name+" to wait with "+reason, func() bool {
		pod = r.get(pod)
		return pod.Spec.NodeName != "" || strings.Contains(schedulersMessage(pod), reason)
	})
	if pod.Spec.NodeName != "" {
		r.t.Fatalf("%s is bound to %s", pod.Name, pod.Spec.NodeName)
	}
}

func schedulersMessage(pod *corev1.Pod) string {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled {
			return condition.Message
		}
	}
	return ""
}

func (r rig) expectRefusal(err error, parts ...string) {
	r.t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			r.t.Fatalf("got %v, want a refusal with %q", err, part)
		}
	}
}

func (r rig) kubectl(args ...string) string {
	r.t.Helper()
	output, err := repo.Run(r.ctx(), filepath.Join(r.BinDir, "kubectl"), append(args, "--kubeconfig", r.Kubeconfig, "--cache-dir", r.Dir)...)
	must(r.t, err)
	return output
}

func (r rig) apply(manifest string) {
	r.t.Helper()
	file := filepath.Join(r.t.TempDir(), "manifest.yaml")
	must(r.t, os.WriteFile(file, []byte(manifest), 0o600))
	r.kubectl("apply", "--namespace", r.namespace, "-f", file)
	r.t.Cleanup(func() {
		r.kubectl("delete", "--namespace", r.namespace, "--ignore-not-found", "--wait=false", "-f", file)
	})
}

// plugin returns the output of kubectl nrt, and its exit status.
func (r rig) plugin(args ...string) (string, int) {
	cmd := exec.CommandContext(r.ctx(), pluginBinary, append(args, "--kubeconfig", r.Kubeconfig, "--namespace", r.namespace)...)
	output, _ := cmd.CombinedOutput()
	return string(output), cmd.ProcessState.ExitCode()
}

func (r rig) expectText(text string, parts ...string) {
	r.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			r.t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

func (r rig) list() []corev1.Pod {
	pods, err := r.Pods(r.namespace).List(r.ctx(), metav1.ListOptions{})
	must(r.t, err)
	return pods.Items
}
