package bench

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/exporterproc"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/simkubelet"
)

// BenchmarkOverview measures the subcommands that read a whole cluster, on a large cluster.
func BenchmarkOverview(b *testing.B) {
	const nodes, podsPerNode = 5000, 2
	r := newRig(b)
	n := r.newNode("model", usual)
	r.startExporter(n, r.identity, "--oneshot")
	model := n.awaitNumbers(0)
	r.createMany(nodes-1, func(i int) error {
		object := model.DeepCopy()
		object.ObjectMeta = metav1.ObjectMeta{Name: fmt.Sprint("other-", i)}
		_, err := r.plane.Nodes().Create(r.ctx, &corev1.Node{ObjectMeta: object.ObjectMeta}, metav1.CreateOptions{})
		if err == nil {
			_, err = r.plane.Topologies().Create(r.ctx, object, metav1.CreateOptions{})
		}
		for j := 0; j < podsPerNode && err == nil; j++ {
			err = r.runInAPI(dressed(simkubelet.GuaranteedPod(fmt.Sprint("pod-", i, "-", j), "1", "1Gi")), object.Name)
		}
		return err
	})

	began := time.Now()
	command, err := exporterproc.Start(r.ctx, r.binary, []string{"nodes", "--watch", "--kubeconfig", r.plane.Kubeconfig}, nil)
	r.must(err)
	defer command.Kill()
	awaitLine := func(pattern string) time.Duration {
		r.must(wait.PollUntilContextTimeout(r.ctx, 20*time.Millisecond, time.Minute, false, func(context.Context) (bool, error) {
			return len(command.Stdout.Lines(pattern)) > 0, nil
		}))
		return time.Since(began)
	}
	// The copies carry the model's fingerprint, which is not that of their own pods.
	listed := awaitLine(fmt.Sprintf("^%d nodes: 0 with no object, %d with", nodes, nodes-1))
	began = time.Now()
	r.must(r.plane.Topologies().Delete(r.ctx, "other-0", metav1.DeleteOptions{}))
	followed := awaitLine(`^other-0 +\(no object\)`)

	results := table{{fmt.Sprintf("Among %d Nodes and %d Pods", nodes, nodes*podsPerNode), "Result", "Target", ""}}
	defer results.print(b)
	results.add("nodes, until the table is printed", listed.Round(10*time.Millisecond).String(), "", "")
	results.add("Until --watch shows a change", followed.Round(10*time.Millisecond).String(), "", "")
	peak := r.usageOf(command.PID()).peakRSS
	results.add("Its peak RSS", fmt.Sprintf("%.0f MiB", peak), "120 MiB", verdict(peak < 120))
	command.Kill()
	took := r.timeWhy()
	results.add("why, for a Pending pod", took.Round(10*time.Millisecond).String(), "10s", verdict(took < 10*time.Second))
	drainTook := r.timeDrain("other-1")
	results.add("can-drain", drainTook.Round(10*time.Millisecond).String(), "why's, plus 1s", verdict(drainTook < took+time.Second))
	began = time.Now()
	findings, _ := exec.CommandContext(r.ctx, filepath.Join(filepath.Dir(r.binary), "kubectl-nrt"), "doctor", "--kubeconfig", r.plane.Kubeconfig).Output()
	took = time.Since(began)
	if !strings.Contains(string(findings), fmt.Sprint(nodes, " nodes checked")) {
		b.Errorf("doctor says:\n%s", findings)
	}
	results.add("doctor", took.Round(10*time.Millisecond).String(), "15s", verdict(took < 15*time.Second))
	took, count := r.timeCopies()
	results.add("fit, until it says "+count, took.Round(10*time.Millisecond).String(), "10s", verdict(took < 10*time.Second))
}

// timeCopies asks for more replicas than fit, so that every node is filled.
func (r *rig) timeCopies() (took time.Duration, count string) {
	fit := exec.CommandContext(r.ctx, filepath.Join(filepath.Dir(r.binary), "kubectl-nrt"), "fit", "-f", "-", "--replicas=150000", "--kubeconfig", r.plane.Kubeconfig)
	fit.Stdin = strings.NewReader(`spec: {tolerations: [{operator: Exists}], containers: [{name: app, resources: {limits: {cpu: 4, memory: 1Gi}}}]}`)
	began := time.Now()
	answer, err := fit.Output()
	took = time.Since(began)
	progress("%s", answer)
	// No fingerprint but the model's matches, so the status may be 1.
	count = regexp.MustCompile(`[1-9]\d* of 150000`).FindString(string(answer))
	if count == "" {
		r.Fatalf("fit counted no copy: %v", err)
	}
	return took, count
}

func (r *rig) timeDrain(name string) time.Duration {
	began := time.Now()
	plugin := filepath.Join(filepath.Dir(r.binary), "kubectl-nrt")
	// The status is 1, since these copies of an object are not current.
	answer, _ := exec.CommandContext(r.ctx, plugin, "can-drain", name, "--kubeconfig", r.plane.Kubeconfig).Output()
	took := time.Since(began)
	progress("%s", answer)
	if !strings.Contains(string(answer), "2 pinned pods") {
		r.Error("can-drain has not found the node's pods")
	}
	return took
}

func (r *rig) timeWhy() time.Duration {
	pod := simkubelet.GuaranteedPod("pending", "127", "1Gi")
	pod.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	_, err := r.plane.Pods(pod.Namespace).Create(r.ctx, pod, metav1.CreateOptions{})
	r.must(err)
	began := time.Now()
	answer, err := exec.CommandContext(r.ctx, filepath.Join(filepath.Dir(r.binary), "kubectl-nrt"), "why", pod.Name, "--kubeconfig", r.plane.Kubeconfig).Output()
	took := time.Since(began)
	r.must(err)
	progress("%s", answer)
	return took
}

// runInAPI makes a pod Running on a node that has no kubelet.
func (r *rig) runInAPI(pod *corev1.Pod, node string) error {
	pod.Spec.NodeName = node
	pods := r.plane.Pods(pod.Namespace)
	pod, err := pods.Create(r.ctx, pod, metav1.CreateOptions{})
	if err == nil {
		pod.Status.Phase = corev1.PodRunning
		_, err = pods.UpdateStatus(r.ctx, pod, metav1.UpdateOptions{})
	}
	return err
}
