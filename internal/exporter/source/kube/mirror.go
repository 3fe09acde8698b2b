package kube

import (
	"cmp"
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
	// heldBackGap is how often a mirror checks whether it may retry. The check makes no request.
	heldBackGap = 100 * time.Millisecond
)

// Status tells how far a Mirror can be trusted.
type Status int

// The statuses.
const (
	Starting Status = iota
	Current
	// Resuming means that the watch has ended, and is being opened again.
	Resuming
	// Failing means that the API server does not list or watch the objects for now.
	Failing
	// Forbidden means that the role allows no list, or no watch.
	Forbidden
	// Absent means that there is no API server.
	Absent
)

// State is a Mirror at one moment. Items is sorted, and never modified. Without a watch it has the last known objects.
type State[V any] struct {
	Status Status
	Err    error
	Items  []V
	// WasListed tells that Items comes from a list, however old.
	WasListed bool
}

// IsReadable tells whether there is an API server, and the role allows these objects to be read.
func (s State[V]) IsReadable() bool { return s.Status != Forbidden && s.Status != Absent }

// IsStale tells that changes may have been missed.
func (s State[V]) IsStale() bool { return s.IsReadable() && s.Status != Current }

// Mirror keeps a trimmed copy of the objects that a field selector picks.
//
// It stands in for client-go's Reflector, which does not tell when its watch is down or refused, decodes a whole list
// at once, and waits up to a minute after a short outage.
type Mirror[V any] struct {
	client     *Client
	collection Collection
	selector   string
	list       func(context.Context, metav1.ListOptions) ([]V, metav1.ListMeta, error)
	trim       func(runtime.Object) (item V, resourceVersion string, ok bool)
	compare    func(a, b V) int
	equal      func(a, b V) bool
	state      atomic.Pointer[State[V]]
	// heldBack, if set, delays every retry for as long as it returns true.
	heldBack func() bool
}

// apiObject is a pointer to an API type.
type apiObject[T any] interface {
	*T
	metav1.Object
	runtime.Object
}

func newMirror[V, T any, P apiObject[T]](
	client *Client, collection Collection, selector string, trim func(P) V, compare func(a, b V) int,
) *Mirror[V] {
	m := &Mirror[V]{client: client, collection: collection, selector: selector, compare: compare}
	m.equal = func(a, b V) bool { return reflect.DeepEqual(a, b) }
	m.list = func(ctx context.Context, options metav1.ListOptions) (items []V, meta metav1.ListMeta, err error) {
		meta, err = List(ctx, client, collection, options, func(object *T) { items = append(items, trim(object)) })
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

// Fetch lists the objects as they are now, for a caller that does not Run the mirror.
func (m *Mirror[V]) Fetch(ctx context.Context) State[V] {
	state, _ := m.fetch(ctx, metav1.ListOptions{FieldSelector: m.selector})
	return state
}

func (m *Mirror[V]) fetch(ctx context.Context, options metav1.ListOptions) (State[V], string) {
	items, meta, err := m.list(ctx, options)
	// After etcd was restored from a backup, the server may never reach the version that was asked for.
	if apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge) {
		items, meta, err = m.list(ctx, metav1.ListOptions{FieldSelector: m.selector})
	}
	switch {
	case apierrors.IsForbidden(err):
		return State[V]{Status: Forbidden, Err: err}, ""
	case err != nil:
		return State[V]{Status: Failing, Err: err}, ""
	}
	slices.SortFunc(items, m.compare)
	return State[V]{Status: Current, Items: items, WasListed: true}, meta.ResourceVersion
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
	// outage times the retries after errors, and ends once a watch has lasted. refusal times those after a 403, and ends
	// as soon as a watch opens.
	outage, refusal backoff.Outage
	hasWatched      bool
	// version is that of the latest list or event.
	version string
}

// listAndWatch follows the objects for as long as it can, and returns the time to wait before starting over.
func (r *mirrorRun[V]) listAndWatch(ctx context.Context) time.Duration {
	// With a version, the API server uses its cache and its index by node. Without, it may scan the whole cluster in etcd.
	// The list must not be older than the last event, as another API server's cache might be.
	state, version := r.fetch(ctx, metav1.ListOptions{
		FieldSelector: r.selector, ResourceVersion: cmp.Or(r.version, "0"), ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan,
	})
	if state.Err != nil {
		return r.fail(state.Err)
	}
	r.version = version
	for {
		began := time.Now()
		events, stop, err := r.open(ctx)
		if err != nil {
			return r.fail(err)
		}
		r.publish(state)
		r.hasWatched = true
		r.refusal.End()
		err = r.follow(events)
		stop()
		if time.Since(began) >= steadyAfter {
			r.outage.End()
		} else if err == nil {
			err = fmt.Errorf("watch %s: it ended at once", r.collection.plural)
		}
		if err := cmp.Or(ctx.Err(), err); err != nil {
			return r.fail(err)
		}
		// It is normal for a watch to end, and load balancers cut idle ones. So changed is called only if the next one
		// fails to open.
		state = r.State()
		r.state.Store(&State[V]{Status: Resuming, Items: state.Items, WasListed: true})
	}
}

// fail returns the time to wait before starting over.
func (r *mirrorRun[V]) fail(err error) time.Duration {
	if apierrors.IsForbidden(err) {
		if delay := r.refusal.Refuse(); !r.hasWatched || r.refusal.Length() >= revokedAfter {
			r.publish(State[V]{Status: Forbidden, Err: err})
			return delay
		}
	}
	// A mirror that was forbidden stays so through an outage. The exporter then goes on working without these objects.
	if last := r.State(); last.Status != Forbidden {
		r.publish(State[V]{Status: Failing, Err: err, Items: last.Items, WasListed: last.WasListed})
		return r.outage.Fail()
	}
	return r.refusal.Refuse()
}

func (r *mirrorRun[V]) open(ctx context.Context) (events <-chan watch.Event, stop func(), err error) {
	life := wait.Jitter(watchLife, 1)
	ctx, expire := context.WithTimeout(ctx, life+time.Minute)
	ctx, cancel := context.WithCancelCause(ctx)
	unanswered := time.AfterFunc(RequestTimeout, func() { cancel(context.DeadlineExceeded) })
	stream, err := r.client.Watch(ctx, r.collection, metav1.ListOptions{
		AllowWatchBookmarks: true, FieldSelector: r.selector, ResourceVersion: r.version, TimeoutSeconds: new(int64(life.Seconds())),
	})
	if !unanswered.Stop() {
		err = errors.Join(err, context.DeadlineExceeded)
	}
	// If the connection ends before the reply begins, client-go returns a closed watch and no error.
	if _, isOpen := stream.(*watch.StreamWatcher); err == nil && !isOpen {
		err = errors.New("the connection ended before the reply began")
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

// follow applies events until they end. It returns an error if the watch cannot go on from its version.
func (r *mirrorRun[V]) follow(events <-chan watch.Event) error {
	for event := range events {
		item, version, ok := r.trim(event.Object)
		if !ok {
			return fmt.Errorf("watch %s: %w", r.collection.plural, apierrors.FromObject(event.Object))
		}
		r.version = version
		if event.Type != watch.Bookmark {
			r.apply(item, event.Type == watch.Deleted)
		}
	}
	return nil
}

func (r *mirrorRun[V]) apply(item V, deleted bool) {
	items := r.State().Items
	i, found := slices.BinarySearchFunc(items, item, r.compare)
	switch {
	case deleted && found:
		items = slices.Concat(items[:i], items[i+1:])
	case deleted, found && r.equal(items[i], item):
		// Most updates of a Pod or a Node change nothing that was kept.
		return
	case found:
		items = slices.Concat(items[:i], []V{item}, items[i+1:])
	default:
		items = slices.Concat(items[:i], []V{item}, items[i:])
	}
	r.state.Store(&State[V]{Status: Current, Items: items, WasListed: true})
	r.changed()
}

func (r *mirrorRun[V]) publish(next State[V]) {
	if last := r.state.Swap(&next); last.Status != next.Status || !slices.EqualFunc(last.Items, next.Items, r.equal) {
		r.changed()
	}
}
