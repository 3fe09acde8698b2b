package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"
)

// object is a pointer to an API type.
type object interface {
	runtime.Object
	metav1.Object
}

// feed carries one kind of object into the cluster. To client-go's Reflector it is both the source and the store.
//
// A stock informer would hold a whole list of untrimmed Pods at once, which is gigabytes in a large cluster.
// So List stores each page as it comes, and hands the Reflector only the version to watch from.
type feed struct {
	client   rest.Interface
	resource string
	set      func(object)
	remove   func(types.NamespacedName)

	stored sets.Set[types.NamespacedName]
	// loaded is the version of a list that the Reflector has yet to take over.
	loaded string
	// report is told how each list, and each attempt to watch, went.
	report func(error)
}

func (f *feed) request() *rest.Request { return f.client.Get().Resource(f.resource) }

func nameOf(o object) types.NamespacedName {
	return types.NamespacedName{Namespace: o.GetNamespace(), Name: o.GetName()}
}

// load makes the stored objects the current ones. It starts over if the API server forgets a list between two pages.
func (f *feed) load(ctx context.Context) error {
	for {
		listed := sets.New[types.NamespacedName]()
		version, err := listPages(ctx, f.request, metav1.ListOptions{}, func(o object) {
			listed.Insert(nameOf(o))
			f.store(o)
		})
		if apierrors.IsResourceExpired(err) {
			continue
		}
		if err != nil {
			return fmt.Errorf("list %s: %w", f.resource, err)
		}
		for name := range f.stored.Difference(listed) {
			f.remove(name)
		}
		f.stored = listed
		f.loaded = version
		return nil
	}
}

func (f *feed) store(o object) {
	f.stored.Insert(nameOf(o))
	f.set(o)
}

// follow keeps the objects current until ctx ends.
func (f *feed) follow(ctx context.Context) {
	list := func(metav1.ListOptions) (runtime.Object, error) {
		if f.loaded == "" {
			if err := f.load(ctx); err != nil {
				f.report(err)
				return nil, err
			}
		}
		list := &metav1.List{ListMeta: metav1.ListMeta{ResourceVersion: f.loaded}}
		f.loaded = ""
		return list, nil
	}
	open := func(options metav1.ListOptions) (watch.Interface, error) {
		options.Watch = true
		events, err := f.request().VersionedParams(&options, metav1.ParameterCodec).Watch(ctx)
		f.report(err)
		if err != nil {
			// The Reflector would resume after some errors. Only a new list tells when the copy has caught up.
			return nil, errors.New(err.Error())
		}
		return events, nil
	}
	source := cache.ToListWatcherWithWatchListSemantics(&cache.ListWatch{ListFunc: list, WatchFunc: open}, f)
	retries := &wait.Backoff{Duration: 200 * time.Millisecond, Factor: 2, Jitter: 1, Steps: 10, Cap: 3 * time.Second}
	// The errors are reported above, so the Reflector's own log would only repeat them.
	silent := klog.Logger{}
	reflector := cache.NewReflectorWithOptions(source, nil, f, cache.ReflectorOptions{Name: f.resource, Backoff: retries, Logger: &silent})
	_ = retries.DelayWithReset(clock.RealClock{}, time.Minute).Until(ctx, true, true, func(ctx context.Context) (bool, error) {
		_ = reflector.ListAndWatchWithContext(klog.NewContext(ctx, silent))
		return false, nil
	})
}

// IsWatchListSemanticsUnSupported keeps the Reflector from gathering a list of its own.
func (*feed) IsWatchListSemanticsUnSupported() bool { return true }

// Add stores an object.
func (f *feed) Add(o any) error { return f.Update(o) }

// Update stores an object.
func (f *feed) Update(o any) error {
	f.store(o.(object))
	return nil
}

// Delete removes an object.
func (f *feed) Delete(o any) error {
	name := nameOf(o.(object))
	f.stored.Delete(name)
	f.remove(name)
	return nil
}

// Replace has nothing to do, since load has stored the list.
func (*feed) Replace([]any, string) error { return nil }

// Resync is never asked for.
func (*feed) Resync() error { return nil }
