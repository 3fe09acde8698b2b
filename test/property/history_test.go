// Package property plays random pod histories and faults through the real loop, on a virtual clock.
package property

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	"github.com/k8stopologyawareschedwg/podfingerprint"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/accounting"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/consumer"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/consumer/fingerprint"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/source/kube"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/vetting"
	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/notification"
	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/nrtupdater"
)

const (
	seeds = 20
	steps = 200
)

var settings = accounting.Settings{
	Fingerprint: true,
	Rule:        fingerprint.Rule{Method: fingerprint.Exclusive, InformerMode: fingerprint.Dedicated, Generation: fingerprint.V035},
}

func TestRandomHistories(t *testing.T) {
	for seed := range uint64(seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { play(t, seed) })
		})
	}
}

// world is the model with its faults. To the loop it is both the scanner and the store.
type world struct {
	sync.Mutex
	model
	distortion
	t                    *testing.T
	trigger              *notification.Trigger
	judge                *vetting.Judge
	shuffle              *rand.Rand
	kubeletDown, apiDown bool
	stored               *v1alpha2.NodeResourceTopology
	matchingWrites       int
}

func play(t *testing.T, seed uint64) {
	random := rand.New(rand.NewPCG(seed, 1))
	w := &world{
		model: model{random: random, zones: 1 + random.IntN(4), legacyList: random.IntN(3) == 0},
		t:     t, trigger: notification.NewTrigger(), judge: vetting.NewJudge(settings.Rule), shuffle: rand.New(rand.NewPCG(seed, 2)),
	}
	// There is no poll: events and the loop's own retries must be enough.
	loop := exporter.New(exporter.Options{Log: slog.New(slog.DiscardHandler), Trigger: w.trigger, Scanner: w, Store: w, TouchLimit: 1})
	go func() { _ = loop.Run(t.Context()) }()

	for range steps {
		w.step()
	}
	// Pods that are half admitted or half gone come to rest.
	w.change(time.Minute, func() {
		for _, p := range w.pods {
			for p.stage != deleted && (p.forced || p.stage != running && p.stage != succeeded) {
				w.advance(p)
			}
		}
	})
	w.Lock()
	defer w.Unlock()
	if got, want := w.stored.Annotations[podfingerprint.Annotation], w.schedulersHash(); got != want || w.matchingWrites < 10 {
		t.Errorf("the last fingerprint is %s, want %s; %d writes matched", got, want, w.matchingWrites)
	}
	for zone := range w.zones {
		if got, want := offered(w.stored.Zones[zone]), w.available(zone, (*pod).holds); !maps.Equal(got, want) {
			t.Errorf("zone %d ends with %v, want %v", zone, got, want)
		}
	}
}

// change alters the world, tells the loop, and lets time pass.
func (w *world) change(pause time.Duration, alter func()) {
	w.Lock()
	alter()
	w.Unlock()
	w.trigger.Fire([]notification.Cause{notification.Cluster, notification.Kubelet, notification.Touch}[w.random.IntN(3)])
	time.Sleep(pause)
	synctest.Wait()
}

func (w *world) upTo(longest time.Duration) time.Duration {
	return time.Duration(w.random.Int64N(int64(longest)))
}

func (w *world) step() {
	alive := slices.DeleteFunc(slices.Clone(w.pods), func(p *pod) bool { return p.stage == deleted })
	roll := w.random.IntN(100)
	if roll < 14 || len(alive) == 0 {
		w.change(w.upTo(time.Second), w.bindPod)
		return
	}
	some := shuffled(w.random, alive)[:1+w.random.IntN(len(alive))]
	switch {
	case roll < 85:
		w.change(w.upTo(300*time.Millisecond), func() { w.advance(some[0]) })
	case roll < 87:
		w.change(w.upTo(time.Second), func() { some[0].forced = true })
	case roll < 90:
		w.change(w.upTo(1900*time.Millisecond), func() { w.stripped = some })
		w.change(time.Second, func() { w.stripped = nil })
	case roll < 92:
		w.change(w.upTo(3*vetting.LostAfter), func() { w.unlisted = some[:1] })
		w.change(time.Second, func() { w.unlisted = nil })
	case roll < 96:
		w.change(0, func() { w.apiDown = true })
		w.change(w.upTo(20*time.Second), func() { w.advance(some[0]) })
		w.change(0, func() { w.apiDown = false })
	default:
		w.change(w.upTo(20*time.Second), func() { w.kubeletDown = true })
		w.change(w.upTo(20*time.Second), func() {
			w.kubeletDown, w.distortion = false, distortion{started: time.Now(), unlisted: alive, noManagers: true, noDevices: true}
		})
		w.change(w.upTo(time.Second), func() { w.unlisted, w.noManagers = some, false })
		w.change(w.upTo(2*time.Second), func() { w.unlisted = nil })
		w.change(0, func() { w.noDevices = false })
	}
}

func (w *world) Scan(context.Context, kube.State[node.Pod], []kube.Node) (accounting.Input, error) {
	w.Lock()
	defer w.Unlock()
	if w.kubeletDown {
		return accounting.Input{}, errors.New("connection refused")
	}
	input := accounting.Input{Reading: w.read(w.distortion, w.shuffle), Settings: settings}
	input.Verdict = w.judge.Review(input.Reading)
	reordered := input
	reordered.Reading = w.read(w.distortion, w.shuffle)
	if input.Verdict.Torn == nil && !bytes.Equal(w.encode(input), w.encode(reordered)) {
		w.t.Errorf("another order of the replies gives other bytes:\n%s\n%s", w.encode(input), w.encode(reordered))
	}
	return input, nil
}

func (w *world) encode(input accounting.Input) []byte {
	encoded, err := json.Marshal(consumer.Content(accounting.Build(input)))
	if err != nil {
		w.t.Error(err)
	}
	return encoded
}

func (w *world) Write(_ context.Context, content nrtupdater.Content, stamp nrtupdater.Stamp) (*v1alpha2.NodeResourceTopology, error) {
	w.Lock()
	defer w.Unlock()
	if w.apiDown {
		return nil, errors.New("503")
	}
	w.stored = content.Object(metav1.ObjectMeta{}, stamp)
	matches := w.stored.Annotations[podfingerprint.Annotation] == w.schedulersHash()
	if matches {
		w.matchingWrites++
	}
	for id, zone := range w.stored.Zones {
		most := w.available(id, func(p *pod) bool { return p.holds() && p.hashed() })
		for _, r := range zone.Resources {
			if r.Available.Sign() < 0 || r.Available.Cmp(r.Allocatable) > 0 || r.Allocatable.Cmp(r.Capacity) > 0 {
				w.t.Errorf("%s has amounts out of order: %v", zone.Name, r)
			}
			if matches && r.Available.Value() > most[r.Name] {
				w.t.Errorf("%s offers %d of %s under a matching fingerprint, while hashed pods leave %d", zone.Name, r.Available.Value(), r.Name, most[r.Name])
			}
		}
	}
	return w.stored, nil
}

func (w *world) Stored(context.Context) (*v1alpha2.NodeResourceTopology, error) {
	w.Lock()
	defer w.Unlock()
	return w.stored, nil
}

// The world has no slow sources, and no other writer.
func (*world) Refresh()           {}
func (*world) Forget()            {}
func (*world) RetryAt() time.Time { return time.Time{} }
func (*world) Warnings() []string { return nil }

func offered(zone v1alpha2.Zone) amounts {
	all := amounts{}
	for _, r := range zone.Resources {
		all[r.Name] = r.Available.Value()
	}
	return all
}
