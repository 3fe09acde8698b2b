// Package property plays seeded random histories through the real loop, scanner and ledger, on a fake clock.
// The kubelet is the simulated one. The relay, the API server and the checks are a model of their own.
package property

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/nrt"
)

var seeds = flag.Uint64("seeds", 30, "how many histories to play")

const (
	// A history has new pods and faults for busyFor. What is under way then takes longestStep for each step.
	busyFor     = 12 * time.Minute
	longestStep = 7 * time.Minute
)

func TestRandomHistories(t *testing.T) {
	var played, matchingWrites, promptnessChecks, kaiChecks int
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			dir := t.TempDir()
			synctest.Test(t, func(t *testing.T) {
				w := newWorld(t, seed, dir)
				w.play()
				played++
				matchingWrites += w.matchingWrites
				promptnessChecks += w.promptnessChecks
				kaiChecks += w.kaiChecks
			})
		})
	}
	// One history may be all faults, but most must put every rule to the test.
	if played >= 10 && min(matchingWrites, promptnessChecks, kaiChecks) < 20*played {
		t.Errorf("%d histories had only %d matching writes, %d checks of the second rule and %d of KAI's sum",
			played, matchingWrites, promptnessChecks, kaiChecks)
	}
}

// world is one node and its cluster. Its lock is held by each event, and by each call from the exporter.
type world struct {
	sync.Mutex
	t      *testing.T
	random *rand.Rand
	began  time.Time
	agenda []event
	// story is what happened lately, for a failure's message.
	story []string

	pods []*pod
	kubelet
	files
	cluster
	daemon
	faults
	checks
}

type event struct {
	at     time.Time
	happen func()
}

func newWorld(t *testing.T, seed uint64, dir string) *world {
	w := &world{t: t, random: rand.New(rand.NewPCG(seed, 1)), began: time.Now()}
	w.startKubelet(dir, seed%4 == 1)
	w.files = files{
		dir: filepath.Join(dir, "copies"), copied: map[node.StateFile]string{},
		hasStateFiles: seed%6 != 0, hasRelay: seed%6 > 1, newLayout: seed%5 == 2,
	}
	w.faults = faults{active: map[fault]bool{}, endedAt: map[fault]time.Time{}}
	w.stored = map[nrt.Scheduler]*v1alpha2.NodeResourceTopology{}
	return w
}

func (w *world) play() {
	w.copyFiles()
	w.startDaemon()
	defer func() { w.stopDaemon() }()
	w.repeat(8*time.Second, w.bindPod)
	w.repeat(time.Minute, w.addStaticPod)
	w.repeat(40*time.Second, w.startFault)

	for len(w.agenda) > 0 && !w.t.Failed() {
		next := w.agenda[0]
		w.agenda = w.agenda[1:]
		time.Sleep(time.Until(next.at))
		w.step(func() {})
		w.step(next.happen)
	}
	time.Sleep(calmAfter)
	if !w.t.Failed() {
		w.step(w.expectConvergence)
	}
}

// step changes the world, lets the exporter react, and checks what is then stored.
func (w *world) step(change func()) {
	synctest.Wait()
	w.Lock()
	change()
	w.Unlock()
	synctest.Wait()
	w.Lock()
	defer w.Unlock()
	w.checkStored()
}

func (w *world) after(delay time.Duration, happen func()) {
	at := time.Now().Add(delay)
	i, _ := slices.BinarySearchFunc(w.agenda, at.Add(1), func(e event, at time.Time) int { return e.at.Compare(at) })
	w.agenda = slices.Insert(w.agenda, i, event{at, happen})
}

// repeat makes something happen at random gaps, in bursts, for as long as the history is busy.
func (w *world) repeat(meanGap time.Duration, happen func()) {
	gap := time.Duration(w.random.ExpFloat64() * float64(meanGap))
	if w.oneIn(3) {
		gap = w.upTo(time.Second)
	}
	w.after(gap, func() {
		if time.Since(w.began) < busyFor {
			happen()
			w.repeat(meanGap, happen)
		}
	})
}

// upTo draws from a millisecond up, with every order of magnitude equally likely.
func (w *world) upTo(longest time.Duration) time.Duration {
	return time.Duration(float64(time.Millisecond) * math.Pow(float64(longest/time.Millisecond), w.random.Float64()))
}

// usually is mostly a short time, and now and then one that outlasts every timeout in the exporter.
func (w *world) usually(longest time.Duration) time.Duration {
	if w.oneIn(25) {
		return longest + w.upTo(longestStep)
	}
	return w.upTo(longest)
}

func (w *world) oneIn(n int) bool { return w.random.IntN(n) == 0 }

func (w *world) tell(what string) {
	w.story = append(w.story[max(0, len(w.story)-200):], fmt.Sprint(time.Since(w.began).Round(time.Millisecond), " ", what))
}
