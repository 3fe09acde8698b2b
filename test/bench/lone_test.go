package bench

import "time"

// quietGap separates the steps of a lone admission. Four make a round, so touches are more than a second apart.
const quietGap = 280 * time.Millisecond

// loneAdmissions times admissions on an otherwise quiet node, in turns with the floor on its twin.
func loneAdmissions(n *testNode, f *floor, rounds int) (exporter, floor durations) {
	for range rounds {
		n.loneAdmission(func(next int) {
			shown := n.Kubelet.ChangedAt()
			n.rig.must(n.Touch())
			time.Sleep(quietGap) // Working out the truth now would take CPU from the exporter.
			exporter = append(exporter, n.awaitNumbers(next).SeenAt.Sub(shown))
		})
		f.twin.loneAdmission(func(int) {
			floor = append(floor, f.sample())
			time.Sleep(quietGap)
		})
	}
	return exporter, floor
}

// loneAdmission admits a bound pod, calls measure with the index of the object's next version, and takes the pod away.
func (n *testNode) loneAdmission(measure func(next int)) {
	r, pod := n.rig, n.nextHolder()
	r.must(n.Bind(r.ctx, pod))
	time.Sleep(quietGap)
	next := n.objects.Len()
	r.must(n.Kubelet.Admit(pod))
	measure(next)
	r.must(n.Kubelet.Forget(pod))
	r.must(n.Unbind(r.ctx, pod))
}
