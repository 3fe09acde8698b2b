package bench

import (
	"time"

	corev1 "k8s.io/api/core/v1"
)

// quietGap separates the steps of a lone admission. Four make a round, so touches are more than a second apart.
const quietGap = 280 * time.Millisecond

// loneAdmissions admits pods on an otherwise quiet node, in turns with the floor on its twin.
// await returns when the admission was seen to have its effect, given the index of the object's next version.
func loneAdmissions(n *testNode, f *floor, rounds int, withTouch bool, await func(pod *corev1.Pod, next int) time.Time) (exporter, floor durations) {
	for range rounds {
		n.loneAdmission(func(pod *corev1.Pod, next int) {
			shown := n.Kubelet.ChangedAt()
			if withTouch {
				n.rig.must(n.Touch())
			}
			time.Sleep(quietGap) // Working out the truth now would take CPU from the exporter.
			exporter = append(exporter, await(pod, next).Sub(shown))
		})
		f.twin.loneAdmission(func(*corev1.Pod, int) {
			floor = append(floor, f.sample())
			time.Sleep(quietGap)
		})
	}
	return exporter, floor
}

// loneAdmission admits a bound pod, calls measure with the index of the object's next version, and takes the pod away.
func (n *testNode) loneAdmission(measure func(pod *corev1.Pod, next int)) {
	r, pod := n.rig, n.nextHolder()
	r.must(n.Bind(r.ctx, pod))
	time.Sleep(quietGap)
	next := n.objects.Len()
	r.must(n.Kubelet.Admit(pod))
	measure(pod, next)
	r.must(n.Kubelet.Forget(pod))
	r.must(n.Unbind(r.ctx, pod))
}

func (n *testNode) numbersSeenAt(_ *corev1.Pod, next int) time.Time {
	return n.awaitNumbers(next).SeenAt
}
