package bench

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/nrtwatch"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/simkubelet"
)

const (
	// meanGap makes five admissions and ends a second.
	meanGap = 200 * time.Millisecond
	// stepGap lies between binding, admission and Running, and between a pod's end and its deletion.
	stepGap = 150 * time.Millisecond
)

// change is an admission or an end.
type change struct {
	// shown is when both List and the API had it.
	began, shown time.Time
	truth        simkubelet.Amounts
}

type timedStep struct {
	at  time.Duration
	run func()
}

// churn plays as many admissions as ends, in random order at random times, and returns how long each took to be
// published. Each is followed by a second step that alters the fingerprint: Running, or the deletion.
func (n *node) churn(count int, withTouches bool) durations {
	var changes []change
	record := func(began, shown time.Time) {
		if withTouches {
			n.rig.must(n.Touch())
		}
		changes = append(changes, change{began, shown, n.Kubelet.Available()})
	}
	var steps []timedStep
	at := stepGap
	for _, kind := range n.random.Perm(count) {
		at += time.Duration(n.random.ExpFloat64() * float64(meanGap))
		if kind%2 == 0 {
			steps = append(steps, n.admissionSteps(at, record)...)
		} else {
			steps = append(steps, n.endSteps(at, record)...)
		}
	}
	slices.SortStableFunc(steps, func(a, b timedStep) int { return cmp.Compare(a.at, b.at) })

	first, start := n.objects.Len(), time.Now()
	for _, step := range steps {
		time.Sleep(time.Until(start.Add(step.at)))
		step.run()
	}
	n.awaitNumbers(first)
	time.Sleep(stepGap)
	return delays(changes, n.objects.Since(first))
}

func (n *node) admissionSteps(at time.Duration, record func(began, shown time.Time)) []timedStep {
	r, pod := n.rig, n.nextHolder()
	return []timedStep{
		{at - stepGap, func() { r.must(n.Bind(r.ctx, pod)) }},
		{at, func() {
			r.must(n.Kubelet.Admit(pod))
			shown := n.Kubelet.ChangedAt()
			record(shown, shown)
		}},
		{at + stepGap, func() {
			r.must(n.SetPhase(r.ctx, pod, corev1.PodRunning))
			n.holders = append(n.holders, pod)
		}},
	}
}

func (n *node) endSteps(at time.Duration, record func(began, shown time.Time)) []timedStep {
	r := n.rig
	var pod *corev1.Pod
	var end *simkubelet.Sequence
	return []timedStep{
		{at, func() {
			began := time.Now()
			pod, n.holders = n.holders[0], n.holders[1:]
			var err error
			end, err = n.Kubelet.BeginEnd(pod)
			r.must(err)
			r.must(end.Through(simkubelet.Released))
			r.must(n.SetPhase(r.ctx, pod, corev1.PodSucceeded))
			record(began, time.Now())
		}},
		{at + stepGap, func() {
			r.must(n.Unbind(r.ctx, pod))
			r.must(end.Finish())
		}},
	}
}

// delays takes a change as published by the first version with its numbers, or with those of a later change.
func delays(changes []change, versions []nrtwatch.Version) durations {
	var all durations
	for _, version := range versions {
		for i := len(changes) - 1; i >= len(all); i-- {
			if changes[i].began.Before(version.SeenAt) && version.Offers(changes[i].truth) {
				for _, published := range changes[len(all) : i+1] {
					all = append(all, max(0, version.SeenAt.Sub(published.shown)))
				}
			}
		}
	}
	return all
}

// churnResult sums up 100 admissions and ends.
type churnResult struct {
	exporter, floor durations
	writes, steps   int
}

// churnInTurns alternates blocks of churn with samples of the floor at the same pace.
func churnInTurns(n *node, f *floor, withTouches bool) churnResult {
	const blocks, perBlock = 5, 20
	var result churnResult
	for range blocks {
		before := n.objects.Len()
		result.exporter = append(result.exporter, n.churn(perBlock, withTouches)...)
		result.writes += n.objects.Len() - before
		result.steps += 2 * perBlock
		for range perBlock / 2 {
			time.Sleep(meanGap)
			result.floor = append(result.floor, f.sample())
		}
	}
	if len(result.exporter) != blocks*perBlock {
		n.rig.Fatalf("only %d of %d changes were published", len(result.exporter), blocks*perBlock)
	}
	return result
}
