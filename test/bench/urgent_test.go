package bench

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/simkubelet"
)

const (
	urgentPods  = 100
	urgentCPUs  = 8
	urgentClass = "urgent"
)

// urgentResult counts what became of the urgent pods and their victims. A victim was needless if, in the end, its own
// zone has room for it again.
type urgentResult struct {
	running, rejected, victims, needless int
	took                                 time.Duration
}

func (r *rig) createPriorityClass() {
	class := fmt.Appendf(nil, `{"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": %q}, "value": 1000}`, urgentClass)
	request := r.plane.Core().Post().AbsPath("/apis/scheduling.k8s.io/v1/priorityclasses").SetHeader("Content-Type", "application/json")
	_, err := request.Body(class).DoRaw(r.ctx)
	r.must(err)
}

func (r *rig) podsIn(namespace string) []corev1.Pod {
	pods, err := r.plane.Pods(namespace).List(r.ctx, metav1.ListOptions{})
	r.must(err)
	return pods.Items
}

func cpusOf(pod *corev1.Pod) int64 { return pod.Spec.Containers[0].Resources.Requests.Cpu().Value() }

// removeWaiting deletes the pods that have no node, and returns how many of them some zone has room for.
func (f *burstFleet) removeWaiting(namespace string) (fitting int) {
	var most int64
	for _, n := range f.nodes {
		for _, free := range n.Kubelet.Available() {
			most = max(most, free[corev1.ResourceCPU])
		}
	}
	for _, pod := range f.podsIn(namespace) {
		if pod.Spec.NodeName != "" {
			continue
		}
		if cpusOf(&pod) <= most {
			fitting++
		}
		f.must(f.plane.Pods(namespace).Delete(f.ctx, pod.Name, metav1.DeleteOptions{}))
	}
	return fitting
}

// preempt creates the urgent pods at once, on the fleet as a burst has left it.
func (f *burstFleet) preempt(namespace string, create func(*corev1.Pod) error, nextPlaced func(time.Duration) *corev1.Pod) (result urgentResult) {
	type place struct {
		node string
		zone int
		cpus int64
	}
	before := map[string]place{}
	for _, pod := range f.podsIn(namespace) {
		if pod.Status.Phase != corev1.PodRunning {
			continue
		}
		for zone, held := range f.nodes[pod.Spec.NodeName].Kubelet.Held(&pod) {
			if cpus := held[corev1.ResourceCPU]; cpus > 0 {
				before[pod.Name] = place{pod.Spec.NodeName, zone, cpus}
			}
		}
	}
	began := time.Now()
	f.createMany(urgentPods, func(i int) error {
		pod := simkubelet.GuaranteedPod(fmt.Sprint("urgent-", i), fmt.Sprint(urgentCPUs), "1Gi")
		pod.Spec.PriorityClassName = urgentClass
		return create(pod)
	})
	for result.running+result.rejected < urgentPods {
		// A preemption takes the default scheduler two attempts.
		pod := nextPlaced(2 * stalledAfter)
		if pod == nil {
			break
		}
		result.took = time.Since(began)
		if pod.Status.Phase == corev1.PodFailed {
			result.rejected++
		} else {
			result.running++
		}
	}
	for _, pod := range f.podsIn(namespace) {
		if pod.DeletionTimestamp == nil {
			delete(before, pod.Name)
		}
	}
	result.victims = len(before)
	for _, victim := range before {
		if f.nodes[victim.node].Kubelet.Available()[victim.zone][corev1.ResourceCPU] >= victim.cpus {
			result.needless++
		}
	}
	return result
}
