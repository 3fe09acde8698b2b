package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"time"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

// This file reads whole clusters, for the subcommands. The daemon never does.

const (
	pageSize    = 500
	pageTimeout = 30 * time.Second
)

// PodsIn is the Pods of one namespace.
func PodsIn(namespace string) Collection {
	return Collection{path: "/api/v1/namespaces/" + url.PathEscape(namespace) + "/pods", plural: Pods.plural}
}

// ListAll visits every object that a field selector picks, a page at a time. It returns the version to watch from.
func ListAll[T any, P message[T]](ctx context.Context, client *Client, collection Collection, selector string, visit func(P)) (string, error) {
	return eachPage(ctx, selector, func(ctx context.Context, options metav1.ListOptions) (metav1.ListMeta, error) {
		return List(ctx, client, collection, options, visit)
	})
}

// ListTopologies is ListAll for whole NodeResourceTopology objects, which are served as JSON only.
func (c *Client) ListTopologies(ctx context.Context, visit func(*v1alpha2.NodeResourceTopology)) (string, error) {
	return eachPage(ctx, "", func(ctx context.Context, options metav1.ListOptions) (metav1.ListMeta, error) {
		var page v1alpha2.NodeResourceTopologyList
		if err := listJSON(ctx, c.requestJSON(Topologies, options), Topologies, &page); err != nil {
			return page.ListMeta, err
		}
		for i := range page.Items {
			visit(&page.Items[i])
		}
		return page.ListMeta, nil
	})
}

func eachPage(ctx context.Context, selector string, list func(context.Context, metav1.ListOptions) (metav1.ListMeta, error)) (string, error) {
	for options := (metav1.ListOptions{FieldSelector: selector, Limit: pageSize}); ; {
		pageCtx, cancel := context.WithTimeout(ctx, pageTimeout)
		meta, err := list(pageCtx, options)
		cancel()
		if options.Continue = meta.Continue; err != nil || meta.Continue == "" {
			return meta.ResourceVersion, err
		}
	}
}

// Watch visits changes from the version in options on, until the watch ends. It returns the version to go on from.
func Watch[T any, P message[T]](ctx context.Context, client *Client, collection Collection, options metav1.ListOptions, visit func(object P, deleted bool)) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, watchLife)
	defer cancel()
	options.Watch, options.AllowWatchBookmarks = true, true
	stream, err := WithOptions(client.request(collection, "PartialObjectMetadata"), options).Watch(ctx)
	if err != nil {
		return "", fmt.Errorf("watch %s: %w", collection.plural, err)
	}
	defer stream.Stop()
	version := options.ResourceVersion
	for event := range stream.ResultChan() {
		object, ok := event.Object.(P)
		if !ok && ctx.Err() != nil {
			break
		} else if !ok {
			return "", fmt.Errorf("watch %s: %w", collection.plural, apierrors.FromObject(event.Object))
		}
		if version = object.GetResourceVersion(); event.Type != watch.Bookmark {
			visit(object, event.Type == watch.Deleted)
		}
	}
	return version, nil
}

// WatchTopologies is Watch for whole NodeResourceTopology objects.
func (c *Client) WatchTopologies(ctx context.Context, version string, visit func(object *v1alpha2.NodeResourceTopology, deleted bool)) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, watchLife)
	defer cancel()
	stream, err := c.requestJSON(Topologies, metav1.ListOptions{Watch: true, ResourceVersion: version}).Stream(ctx)
	if err != nil {
		return "", fmt.Errorf("watch %s: %w", Topologies.plural, err)
	}
	defer stream.Close()
	for decoder := json.NewDecoder(stream); ; {
		var event struct {
			Type   watch.EventType
			Object v1alpha2.NodeResourceTopology
		}
		switch err := decoder.Decode(&event); {
		case errors.Is(err, io.EOF) || ctx.Err() != nil:
			return version, nil
		case err != nil:
			return "", fmt.Errorf("watch %s: %w", Topologies.plural, err)
		case event.Type == watch.Error:
			return "", fmt.Errorf("watch %s: the API server cannot go on from version %s", Topologies.plural, version)
		}
		version = event.Object.ResourceVersion
		visit(&event.Object, event.Type == watch.Deleted)
	}
}
