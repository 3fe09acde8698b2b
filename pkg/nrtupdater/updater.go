// Package nrtupdater makes one stored NodeResourceTopology match a desired one.
//
// It needs the verbs get, create and update, and never deletes.
package nrtupdater

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/rest"
)

const (
	collection     = "/apis/topology.node.k8s.io/v1alpha2/noderesourcetopologies"
	requestTimeout = 5 * time.Second
	// A write asks only for the metadata in reply, since the rest is what was sent.
	acceptMetadata = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json"
)

var (
	// ErrChanged means that someone else wrote or deleted the object meanwhile. Read again and retry.
	ErrChanged = errors.New("the object was changed by someone else")
	// ErrNoCRD means that the API server does not know the kind.
	ErrNoCRD = errors.New("the CRD noderesourcetopologies.topology.node.k8s.io is not installed, or lacks v1alpha2")
)

// Updater remembers the stored object, so that checking it costs no request and writing it costs one.
// It is safe for concurrent use.
type Updater struct {
	client rest.Interface
	name   string

	mutex  sync.Mutex
	known  bool
	stored *v1alpha2.NodeResourceTopology
}

// New returns an updater for the object of one node. The client may be for any API group.
func New(client rest.Interface, nodeName string) *Updater {
	return &Updater{client: client, name: nodeName}
}

// Stored returns the object as last read or written, or nil if there is none. Do not modify it.
func (u *Updater) Stored(ctx context.Context) (*v1alpha2.NodeResourceTopology, error) {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	err := u.load(ctx)
	return u.stored, err
}

func (u *Updater) load(ctx context.Context) error {
	if u.known {
		return nil
	}
	u.stored = new(v1alpha2.NodeResourceTopology)
	err := send(ctx, u.client.Get().AbsPath(collection, u.name).SetHeader("Accept", "application/json"), u.stored)
	if err != nil {
		u.stored = nil
	}
	u.known = err == nil || apierrors.IsNotFound(err)
	if !u.known {
		return fmt.Errorf("get NodeResourceTopology %s: %w", u.name, err)
	}
	return nil
}

// Write creates or updates the object, whether or not it differs, and returns it. Do not modify it.
// It makes one attempt, so that the caller can retry with fresh data.
func (u *Updater) Write(ctx context.Context, content Content, stamp Stamp) (*v1alpha2.NodeResourceTopology, error) {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	if err := u.load(ctx); err != nil {
		return nil, err
	}
	verb, request, meta := "create", u.client.Post().AbsPath(collection), metav1.ObjectMeta{Name: u.name}
	if u.stored != nil {
		verb, request, meta = "update", u.client.Put().AbsPath(collection, u.name), u.stored.ObjectMeta
		meta.ManagedFields = withoutTracking(meta.ManagedFields)
	}
	object := content.Object(meta, stamp)
	body, err := json.Marshal(object)
	if err != nil {
		return nil, err
	}
	var reply metav1.PartialObjectMetadata
	err = send(ctx, request.SetHeader("Content-Type", "application/json").SetHeader("Accept", acceptMetadata).Body(body), &reply)
	switch {
	case err == nil:
		object.ObjectMeta, u.stored = reply.ObjectMeta, object
		return object, nil
	case apierrors.IsNotFound(err) && u.stored == nil:
		err = ErrNoCRD
	case apierrors.IsNotFound(err), apierrors.IsConflict(err), apierrors.IsAlreadyExists(err):
		err = ErrChanged
	}
	// Even a write that timed out may have been stored.
	u.known = false
	return nil, fmt.Errorf("%s NodeResourceTopology %s: %w", verb, u.name, err)
}

// withoutTracking returns the managedFields to send. Tracking who set which field is a large part of what a write
// costs the API server, which stops once the list is cleared. Server-side apply needs the list, so then it stays.
func withoutTracking(managers []metav1.ManagedFieldsEntry) []metav1.ManagedFieldsEntry {
	applies := func(m metav1.ManagedFieldsEntry) bool { return m.Operation == metav1.ManagedFieldsOperationApply }
	if len(managers) == 0 || slices.ContainsFunc(managers, applies) {
		return nil // leaves the list as it is
	}
	return []metav1.ManagedFieldsEntry{{}}
}

// Notice takes a resourceVersion that a watch saw, and tells whether someone else wrote that version.
// If so, the next call reads the object again.
func (u *Updater) Notice(resourceVersion string) bool {
	return u.NoticeMetadata(metav1.ObjectMeta{ResourceVersion: resourceVersion})
}

// NoticeMetadata is Notice for a watch that has the object's metadata. If nothing else has changed, as when a gate has
// stored a reservation, the updater takes that metadata and need not read the object again.
func (u *Updater) NoticeMetadata(meta metav1.ObjectMeta) bool {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	if u.stored == nil {
		u.known = false
		return true
	}
	order, err := resourceversion.CompareResourceVersion(meta.ResourceVersion, u.stored.ResourceVersion)
	if err == nil && order <= 0 {
		return false
	}
	// The generation counts every change outside the metadata.
	if err != nil || meta.UID != u.stored.UID || meta.Generation != u.stored.Generation {
		u.known = false
		return true
	}
	updated := *u.stored
	updated.ObjectMeta = meta
	u.stored = &updated
	return true
}

// Forget makes the next call read the object again.
func (u *Updater) Forget() {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	u.known = false
}

func send[T any](ctx context.Context, request *rest.Request, reply *T) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	result := request.MaxRetries(0).Do(ctx)
	if err := result.Error(); err != nil {
		return err
	}
	body, _ := result.Raw()
	return json.Unmarshal(body, reply)
}
