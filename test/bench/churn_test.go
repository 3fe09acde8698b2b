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
	// meanGap makes five admissions and ends a second. With the steps around them, that is ten changes.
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

// podEvent is an admission or an end, with the untimed steps around it: binding and Running, or the deletion.
type podEvent struct {
	at            time.Duration
	before, after func()
	// happen returns when both List and the API showed the event.
	happen func() time.Time
}

type timedStep struct {
	at  time.Duration
	run func()
}

// plan returns as many admissions as ends, in random order at random times.
func (n *testNode) plan(count int, meanGap time.Duration) []podEvent {
	events, at := make([]podEvent, count), stepGap
	for i, kind := range n.random.Perm(count) {
		at += time.Duration(n.random.ExpFloat64() * float64(meanGap))
		events[i] = []func() podEvent{n.admission, n.end}[kind%2]()
		events[i].at = at
	}
	return events
}

func (n *testNode) admission() podEvent {
	r, pod := n.rig, n.nextHolder()
	return podEvent{
		before: func() { r.must(n.Bind(r.ctx, pod)) },
		happen: func() time.Time {
			r.must(n.Kubelet.Admit(pod))
			return n.Kubelet.ChangedAt()
		},
		after: func() {
			r.must(n.SetPhase(r.ctx, pod, corev1.PodRunning))
			n.holders = append(n.holders, pod)
		},
	}
}

func (n *testNode) end() podEvent {
	r, pod := n.rig, n.holders[0]
	n.holders = n.holders[1:]
	end, err := n.Kubelet.BeginEnd(pod)
	r.must(err)
	return podEvent{
		before: func() {},
		happen: func() time.Time {
			r.must(end.Through(simkubelet.Released))
			r.must(n.SetPhase(r.ctx, pod, corev1.PodSucceeded))
			return time.Now()
		},
		after: func() {
			r.must(n.Unbind(r.ctx, pod))
			r.must(end.Finish())
		},
	}
}

// play runs the events and the other steps on time, and returns how long each event took to be published.
func (n *testNode) play(events []podEvent, steps []timedStep, withTouches bool) durations {
	var changes []change
	for _, event := range events {
		steps = append(steps, timedStep{event.at, func() {
			began, shown := time.Now(), event.happen()
			if withTouches {
				n.rig.must(n.Touch())
			}
			changes = append(changes, change{began, shown, n.Kubelet.Available()})
		}})
	}
	slices.SortStableFunc(steps, func(a, b timedStep) int { return cmp.Compare(a.at, b.at) })

	first, start := n.objects.Len(), time.Now()
	for _, step := range steps {
		time.Sleep(time.Until(start.Add(step.at)))
		step.run()
	}
	n.awaitNumbers(first)
	time.Sleep(stepGap)
	took := delays(changes, n.objects.Since(first))
	if len(took) != len(events) {
		n.rig.Fatalf("only %d of %d changes were published", len(took), len(events))
	}
	return took
}

// churn plays whole lives: the steps around each event come in between the others, which doubles the changes.
func (n *testNode) churn(count int, meanGap time.Duration, withTouches bool) durations {
	events := n.plan(count, meanGap)
	var steps []timedStep
	for _, event := range events {
		steps = append(steps, timedStep{event.at - stepGap, event.before}, timedStep{event.at + stepGap, event.after})
	}
	return n.play(events, steps, withTouches)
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

// churnInTurns alternates blocks of churn with samples of the floor, for 100 admissions and ends in all.
func churnInTurns(n *testNode, f *floor, meanGap time.Duration) (exporter, floor durations) {
	for range 2 {
		floor = append(floor, f.samples(8)...)
		exporter = append(exporter, n.churn(50, meanGap, false)...)
	}
	return exporter, floor
}
