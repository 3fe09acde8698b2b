package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/backoff"
)

// A watch that has gone silent looks just like an idle one. So the API server is asked to end each watch after
// watchLength, and the next goes on from there. One that neither ends nor brings an event for silenceLimit is broken.
const (
	watchLength  = 3 * time.Second
	silenceLimit = 2 * watchLength
)

var (
	errSilent = fmt.Errorf("it has been silent for %s", silenceLimit)
	errClosed = errors.New("it was closed at once")
)

// object is a pointer to an API type.
type object interface {
	runtime.Object
	metav1.Object
}

// feed carries one kind of object into the cache.
//
// It is no informer, since that would hold a whole list of untrimmed Pods at once, which is gigabytes in a large
// cluster, and would not tell when its watch is down.
type feed struct {
	client   rest.Interface
	resource string
	// list replaces what the cache has of the resource, and returns the version to watch from.
	list        func(context.Context) (string, error)
	set, remove func(object)
	// reconnect drops the connection, which may be the cause of a silence.
	reconnect func()

	// version is empty while a list is due.
	version string
}

func (f *feed) request() *rest.Request { return f.client.Get().Resource(f.resource) }

// load starts over if the API server forgets a list between two pages.
func (f *feed) load(ctx context.Context) error {
	for {
		version, err := f.list(ctx)
		f.version = version
		switch {
		case err == nil:
			return nil
		case !apierrors.IsResourceExpired(err):
			return fmt.Errorf("list %s: %w", f.resource, err)
		}
	}
}

// follow keeps the objects current until ctx ends. It reports nil whenever a watch opens, and each failure.
// Only a new list tells when the cache has caught up, so one follows every failure.
func (f *feed) follow(ctx context.Context, report func(error)) {
	first := wait.Backoff{Duration: 200 * time.Millisecond, Factor: 2, Jitter: 1, Steps: 10, Cap: 3 * time.Second}
	retries := first
	for ctx.Err() == nil {
		var err error
		if f.version == "" {
			err = f.load(ctx)
		}
		if err == nil {
			err = f.watch(ctx, func() { report(nil) })
		}
		if err == nil {
			retries = first
			continue
		}
		report(err)
		f.version = ""
		backoff.Sleep(ctx, retries.Step())
	}
}

// watch returns nil if the API server ends it in good order.
func (f *feed) watch(ctx context.Context, opened func()) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(silenceLimit, func() {
		cancel(errSilent)
		f.reconnect()
	})
	defer silence.Stop()
	began, from := time.Now(), f.version
	seconds := int64(watchLength.Seconds())
	options := metav1.ListOptions{Watch: true, ResourceVersion: from, TimeoutSeconds: &seconds, AllowWatchBookmarks: true}
	events, err := f.request().VersionedParams(&options, metav1.ParameterCodec).MaxRetries(0).Watch(ctx)
	if err == nil {
		err = f.receive(events, opened, func() { silence.Reset(silenceLimit) })
	}
	// client-go answers a broken connection with a watch that is closed already.
	if err == nil && f.version == from && time.Since(began) < time.Second {
		err = errClosed
	}
	if err := cmp.Or(context.Cause(ctx), err); err != nil {
		return fmt.Errorf("watch %s: %w", f.resource, err)
	}
	return nil
}

func (f *feed) receive(events watch.Interface, opened, heard func()) error {
	defer events.Stop()
	opened()
	for event := range events.ResultChan() {
		heard()
		o, isObject := event.Object.(object)
		switch {
		case event.Type == watch.Error || !isObject:
			return apierrors.FromObject(event.Object)
		case event.Type == watch.Deleted:
			f.remove(o)
		case event.Type != watch.Bookmark:
			f.set(o)
		}
		f.version = o.GetResourceVersion()
	}
	return nil
}
