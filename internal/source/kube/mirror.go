package kube

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/backoff"
)

const (
	// A watch lasts from watchLife to twice that, so that a fleet's do not end together.
	watchLife = 30 * time.Minute
	// A watch that ends sooner than steadyAfter has failed.
	steadyAfter = time.Second
	// An API server that is starting answers 403 until it has loaded the roles.
	// So a permission that has been used is taken as withdrawn only after revokedAfter.
	revokedAfter = 15 * time.Second
	// heldBackGap is between two looks at heldBack, which cost no request.
	heldBackGap = 100 * time.Millisecond
)

// Status tells how far a Mirror can be trusted.
type Status int

// The statuses.
const (
	Starting Status = iota
	Current
	// Failing means that the API server does not list the objects for now.
	Failing
	// Forbidden means that the role allows no list, or no watch.
	Forbidden
)

// State is a Mirror at one moment. Items is sorted, and never modified.
type State[V any] struct {
	Status Status
	Err    error
	Items  []V
}

// Mirror keeps a trimmed copy of the objects that a field selector picks.
//
// It stands in for client-go's informer, which keeps a refusal to itself and waits far longer after a short outage.
type Mirror[V any] struct {
	client     *Client
	collection Collection
	selector   string
	list       func(context.Context, metav1.ListOptions) ([]V, metav1.ListMeta, error)
	trim       func(runtime.Object) (item V, resourceVersion string, ok bool)
	compare    func(a, b V) int
	state      atomic.Pointer[State[V]]
	// heldBack, if set, puts retries off for as long as it returns true.
	heldBack func() bool
}

func newMirror[V, T any, P message[T]](client *Client, collection Collection, selector string, trim func(P) V, compare func(a, b V) int) *Mirror[V] {
	m := &Mirror[V]{client: client, collection: collection, selector: selector, compare: compare}
	m.list = func(ctx context.Context, options metav1.ListOptions) (items []V, meta metav1.ListMeta, err error) {
		meta, err = List(ctx, client, collection, options, func(object P) { items = append(items, trim(object)) })
		return items, meta, err
	}
	m.trim = func(object runtime.Object) (item V, resourceVersion string, ok bool) {
		if typed, ok := object.(P); ok {
			return trim(typed), typed.GetResourceVersion(), true
		}
		return item, "", false
	}
	m.state.Store(new(State[V]))
	return m
}

// State returns what is known now.
func (m *Mirror[V]) State() State[V] {
	return *m.state.Load()
}

// Fetch lists the objects once, for a caller that does not Run the mirror.
func (m *Mirror[V]) Fetch(ctx context.Context) State[V] {
	state, _ := m.fetch(ctx)
	return state
}

func (m *Mirror[V]) fetch(ctx context.Context) (State[V], string) {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	// Version 0 is served from the API server's cache and its index by node. Any other may scan the whole cluster in etcd.
	items, meta, err := m.list(ctx, metav1.ListOptions{FieldSelector: m.selector, ResourceVersion: "0"})
	switch {
	case apierrors.IsForbidden(err):
		return State[V]{Status: Forbidden, Err: err}, ""
	case err != nil:
		return State[V]{Status: Failing, Err: err}, ""
	}
	slices.SortFunc(items, m.compare)
	return State[V]{Status: Current, Items: items}, meta.ResourceVersion
}

// Run keeps the mirror current until ctx ends. It calls changed when the status or the items have changed.
func (m *Mirror[V]) Run(ctx context.Context, changed func()) {
	run := mirrorRun[V]{Mirror: m, changed: changed}
	for delay := run.listAndWatch(ctx); backoff.Sleep(ctx, delay); {
		if m.heldBack != nil && m.heldBack() {
			delay = heldBackGap
		} else {
			delay = run.listAndWatch(ctx)
		}
	}
}

type mirrorRun[V any] struct {
	*Mirror[V]
	changed func()
	// outage ends with a steady watch, and refusal with any watch.
	outage, refusal backoff.Outage
	hasWatched      bool
}

// listAndWatch follows the objects for as long as it can, and returns the time to wait before starting over.
func (r *mirrorRun[V]) listAndWatch(ctx context.Context) time.Duration {
	listed, version := r.fetch(ctx)
	if listed.Status == Forbidden {
		return r.refused(listed.Err)
	}
	if listed.Status == Failing {
		r.publish(listed)
		return r.outage.Fail()
	}
	for first := true; ; first = false {
		began := time.Now()
		events, stop, err := r.open(ctx, version)
		if apierrors.IsForbidden(err) {
			return r.refused(err)
		}
		// While only watches fail, each new list still gives a true picture.
		if first {
			r.publish(listed)
		}
		if err != nil {
			return r.outage.Fail()
		}
		r.hasWatched = true
		r.refusal.End()
		version = r.follow(events, version)
		stop()
		steady := time.Since(began) >= steadyAfter
		if steady {
			r.outage.End()
		}
		if !steady || version == "" || ctx.Err() != nil {
			return r.outage.Fail()
		}
	}
}

func (r *mirrorRun[V]) refused(err error) time.Duration {
	if r.refusal.Fail(); r.hasWatched && r.refusal.Length() < revokedAfter {
		r.publish(State[V]{Status: Failing, Err: err})
		return r.outage.Fail()
	}
	r.publish(State[V]{Status: Forbidden, Err: err})
	return AskAgainAfter
}

func (r *mirrorRun[V]) open(ctx context.Context, version string) (events <-chan watch.Event, stop func(), err error) {
	life := wait.Jitter(watchLife, 1)
	ctx, expire := context.WithTimeout(ctx, life+time.Minute)
	ctx, cancel := context.WithCancelCause(ctx)
	unanswered := time.AfterFunc(RequestTimeout, func() { cancel(context.DeadlineExceeded) })
	stream, err := WithOptions(r.client.request(r.collection, "PartialObjectMetadata"), metav1.ListOptions{
		Watch: true, AllowWatchBookmarks: true, FieldSelector: r.selector, ResourceVersion: version, TimeoutSeconds: new(int64(life.Seconds())),
	}).Watch(ctx)
	if !unanswered.Stop() {
		err = errors.Join(err, context.DeadlineExceeded)
	}
	stop = func() {
		if stream != nil {
			stream.Stop()
		}
		cancel(nil)
		expire()
	}
	if err != nil {
		stop()
		return nil, nil, fmt.Errorf("watch %s: %w", r.collection.plural, err)
	}
	return stream.ResultChan(), stop, nil
}

// follow applies events until they end. It returns the version to go on from, or "" if only a new list will do.
func (r *mirrorRun[V]) follow(events <-chan watch.Event, version string) string {
	for event := range events {
		item, itemVersion, ok := r.trim(event.Object)
		if !ok {
			return ""
		}
		if version = itemVersion; event.Type != watch.Bookmark {
			r.apply(item, event.Type == watch.Deleted)
		}
	}
	return version
}

func (r *mirrorRun[V]) apply(item V, deleted bool) {
	items := r.State().Items
	i, found := slices.BinarySearchFunc(items, item, r.compare)
	switch {
	case deleted && found:
		items = slices.Concat(items[:i], items[i+1:])
	case deleted, found && reflect.DeepEqual(items[i], item):
		// Most updates of a Pod or a Node change nothing that was kept.
		return
	case found:
		items = slices.Concat(items[:i], []V{item}, items[i+1:])
	default:
		items = slices.Concat(items[:i], []V{item}, items[i:])
	}
	r.state.Store(&State[V]{Status: Current, Items: items})
	r.changed()
}

func (r *mirrorRun[V]) publish(next State[V]) {
	if last := r.state.Swap(&next); last.Status != next.Status || !reflect.DeepEqual(last.Items, next.Items) {
		r.changed()
	}
}
