// Package nrtwatch records every version of a NodeResourceTopology, as the scheduler's watch would see it.
package nrtwatch

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/controlplane"
)

// Recorder keeps the versions of one object, in order.
type Recorder struct {
	mu       sync.Mutex
	versions []Version
	grown    chan struct{}
}

// Start returns once the watch is established. It records until the context ends, and outlasts a reinstall of the CRD.
func Start(ctx context.Context, api *controlplane.Client, name string) (*Recorder, error) {
	r := &Recorder{grown: make(chan struct{})}
	options := metav1.ListOptions{FieldSelector: "metadata.name=" + name, ResourceVersion: "0"}
	stream, err := api.Topologies().Watch(ctx, options)
	if err != nil {
		return nil, fmt.Errorf("watch the object %s: %w", name, err)
	}
	go func() {
		r.record(stream)
		wait.UntilWithContext(ctx, func(ctx context.Context) {
			if stream, err := api.Topologies().Watch(ctx, options); err == nil {
				r.record(stream)
			}
		}, 50*time.Millisecond)
	}()
	return r, nil
}

func (r *Recorder) record(stream watch.Interface) {
	defer stream.Stop()
	for event := range stream.ResultChan() {
		object, isObject := event.Object.(*v1alpha2.NodeResourceTopology)
		if !isObject {
			return
		}
		r.mu.Lock()
		r.versions = append(r.versions, Version{object, len(r.versions), time.Now(), event.Type == watch.Deleted})
		close(r.grown)
		r.grown = make(chan struct{})
		r.mu.Unlock()
	}
}

// Since returns the versions from an index on.
func (r *Recorder) Since(index int) []Version {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.versions[index:])
}

// Len returns the index that the next version will have.
func (r *Recorder) Len() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.versions)
}

// Await returns the latest version if it is accepted, else the first later one that is.
func (r *Recorder) Await(ctx context.Context, accept func(Version) bool) (Version, error) {
	return r.AwaitFrom(ctx, max(0, r.Len()-1), accept)
}

// AwaitFrom returns the first accepted version from an index on. It passes over deletions.
func (r *Recorder) AwaitFrom(ctx context.Context, index int, accept func(Version) bool) (Version, error) {
	for {
		r.mu.Lock()
		versions, grown := r.versions, r.grown
		r.mu.Unlock()
		for ; index < len(versions); index++ {
			if version := versions[index]; !version.Deleted && accept(version) {
				return version, nil
			}
		}
		select {
		case <-grown:
		case <-ctx.Done():
			if len(versions) == 0 {
				return Version{}, fmt.Errorf("no object was published: %w", ctx.Err())
			}
			return Version{}, fmt.Errorf("the last version is %s: %w", versions[len(versions)-1], ctx.Err())
		}
	}
}
