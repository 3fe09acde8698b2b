package bench

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// BenchmarkAnnotations measures how soon a watcher sees a pod's placement annotation.
func BenchmarkAnnotations(b *testing.B) {
	r, results := newRig(b), new(figures)
	defer func() { results.table().print(b) }()
	n, twin := r.newNode("usual-node", usual), r.newNode("usual-twin", usual)
	burst := r.newNode("burst", light)
	kai := contender{name: "Ours", start: func(n *testNode) running { return r.startExporter(n, r.identity, "--scheduler=kai", "--annotate-pods") }}
	annotatedAt, burstAnnotatedAt := n.followAnnotations(), burst.followAnnotations()
	var f *floor
	for seed := range seeds(b) {
		process, first := r.startAnew(kai, n, seed)
		if f == nil {
			f = r.newFloor(twin, first)
		}
		annotatedAt(n.holders[len(n.holders)-1], 0)
		exporter, floor := loneAdmissions(n, f, 15, false, annotatedAt)
		results.add(measure{"A lone pod's annotation, over the floor", "×", 2}, kai.name, ratio(exporter.percentile(50), floor.percentile(50)))
		process.stop()

		process, _ = r.startAnew(kai, burst, seed)
		results.add(measure{"100 pods, from the first admission to the last annotation", " s", 2}, kai.name, burst.admitBurst(100, burstAnnotatedAt).Seconds())
		process.stop()
	}
}

func (n *testNode) admitBurst(count int, annotatedAt func(*corev1.Pod, int) time.Time) (took time.Duration) {
	r, pods := n.rig, make([]*corev1.Pod, count)
	for i := range pods {
		pods[i] = n.nextHolder()
		r.must(n.Bind(r.ctx, pods[i]))
	}
	began := time.Now()
	for _, pod := range pods {
		r.must(n.Kubelet.Admit(pod))
	}
	for _, pod := range pods {
		took = max(took, annotatedAt(pod, 0).Sub(began))
	}
	for _, pod := range pods {
		r.must(n.Delete(r.ctx, pod))
	}
	return took
}

// followAnnotations returns a function that waits for a pod's annotation, and tells when a watch first showed it.
func (n *testNode) followAnnotations() func(*corev1.Pod, int) time.Time {
	type sighting struct {
		pod string
		at  time.Time
	}
	stream, err := n.rig.plane.Pods(n.Name).Watch(n.rig.ctx, metav1.ListOptions{ResourceVersion: "0"})
	n.rig.must(err)
	sightings, seen := make(chan sighting, 10_000), map[string]time.Time{}
	go func() {
		defer close(sightings)
		for event := range stream.ResultChan() {
			if pod, ok := event.Object.(*corev1.Pod); ok && event.Type == watch.Modified && pod.Annotations[node.PlacementAnnotation] != "" {
				sightings <- sighting{pod.Name, time.Now()}
			}
		}
	}()
	return func(pod *corev1.Pod, _ int) time.Time {
		for seen[pod.Name].IsZero() {
			next, isOpen := <-sightings
			if !isOpen {
				n.rig.Fatalf("pod %s was not annotated", pod.Name)
			}
			if seen[next.pod].IsZero() {
				seen[next.pod] = next.at
			}
		}
		return seen[pod.Name]
	}
}
