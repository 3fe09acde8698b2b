package gatemodel

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/nrt"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/clustertest"
)

// runKubelet admits the pods that have come since its last look by their age, as a real one does. Its status updates
// follow later, and in order.
func (w *world) runKubelet(k *clustertest.Kubelet) {
	reports := make(chan func(), 1000)
	w.running.Go(func() {
		for report := range reports {
			w.sleep(w.delay(10 * time.Second))
			w.locked(report)
		}
	})
	defer close(reports)
	seen, stopping := sets.New[string](), sets.New[string]()
	hasWork := func(pod *corev1.Pod) bool {
		return !seen.Has(pod.Name) || !stopping.Has(pod.Name) && (pod.DeletionTimestamp != nil || w.exited.Has(pod.Name))
	}
	for w.await(func() bool { return slices.ContainsFunc(w.podsOn(k.Name), hasWork) }) && w.sleep(w.delay(time.Minute)) {
		w.locked(func() {
			for _, pod := range slices.DeleteFunc(w.podsOn(k.Name), func(pod *corev1.Pod) bool { return !hasWork(pod) }) {
				if seen.Has(pod.Name) {
					w.note("%s stops %s", k.Name, pod.Name)
					stopping.Insert(pod.Name)
					k.Stop(pod)
					reports <- func() {
						k.End(pod)
						w.editPod(pod.Name, func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodSucceeded })
						w.editPod(pod.Name, func(pod *corev1.Pod) { pod.Status.Phase = "" })
					}
					continue
				}
				seen.Insert(pod.Name)
				w.note("%s admits %s", k.Name, pod.Name)
				w.admissions++
				if !k.Admit(pod) {
					w.fail("the kubelet of %s rejects %s", k.Name, pod.Name)
				}
				reports <- func() { w.editPod(pod.Name, func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodRunning }) }
			}
		})
	}
}

// runExporter writes a moment after each change. In a storm it can be silent for minutes.
func (w *world) runExporter(k *clustertest.Kubelet) {
	for w.sleep(50*time.Millisecond + w.delay(5*time.Minute)) {
		var next *object
		var seen int
		w.locked(func() { next, seen = k.Object(w.podsOn(k.Name)...), w.version })
		w.sleep(w.delay(5 * time.Second))
		w.locked(func() {
			last := w.objects[k.Name]
			if !slices.Equal(last.Attributes, next.Attributes) {
				next.Annotations[nrt.ReservationsAnnotation] = last.Annotations[nrt.ReservationsAnnotation]
				next.Generation = last.Generation + 1
				w.storeObject(next)
				w.note("the exporter of %s writes", k.Name)
			}
		})
		w.await(func() bool { return w.version != seen })
	}
}
