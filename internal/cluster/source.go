package cluster

import (
	"cmp"
	"context"
	"sync"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/nrtupdater"
)

// Source fills a cluster from the API server.
type Source struct {
	*Cluster
	// Missing has a line for each thing that Load may not list, with what that costs.
	Missing []string

	// behind has the version of each object that went on counting a finished pod.
	behind map[string]string

	objects, nodes, pods *feed
}

// NewSource returns a source whose cluster is empty until Load or Follow.
func NewSource(client *Client) *Source {
	c := New()
	newFeed := func(client rest.Interface, resource string, set func(object), remove func(types.NamespacedName)) *feed {
		return &feed{client: client, resource: resource, set: set, remove: remove, stored: sets.New[types.NamespacedName]()}
	}
	return &Source{
		Cluster: c,
		Missing: []string{},
		objects: newFeed(client.topology, "noderesourcetopologies",
			func(o object) { c.SetObject(o.(*v1alpha2.NodeResourceTopology)) },
			func(name types.NamespacedName) { c.DeleteObject(name.Name) }),
		nodes: newFeed(client.Core, "nodes",
			func(o object) { c.SetNode(o.(*corev1.Node)) },
			func(name types.NamespacedName) { c.DeleteNode(name.Name) }),
		pods: newFeed(client.Core, "pods",
			func(o object) { c.SetPod(o.(*corev1.Pod)) },
			func(name types.NamespacedName) { c.DeletePod(node.PodName(name)) }),
	}
}

// Load lists the cluster once. It goes without the Nodes or the Pods if these may not be listed.
func Load(ctx context.Context, client *Client) (*Source, error) {
	s := NewSource(client)
	var objectsErr, podsErr, nodesErr error
	var lists sync.WaitGroup
	lists.Go(func() { objectsErr = s.objects.load(ctx) })
	lists.Go(func() { podsErr = s.pods.load(ctx) })
	lists.Go(func() { nodesErr = s.nodes.load(ctx) })
	lists.Wait()
	if apierrors.IsNotFound(objectsErr) {
		return nil, nrtupdater.ErrNoCRD
	}
	if apierrors.IsForbidden(podsErr) {
		s.HidesPods = true
		s.Missing = append(s.Missing, "Pods, so fingerprints are not checked, and their requests are not counted: "+podsErr.Error())
		podsErr = nil
	}
	if apierrors.IsForbidden(nodesErr) {
		s.HidesNodes = true
		s.Missing = append(s.Missing, "Nodes, so those without an object are not shown, and their allocatable is not heeded: "+nodesErr.Error())
		nodesErr = nil
	}
	if err := cmp.Or(objectsErr, podsErr, nodesErr); err != nil {
		return nil, err
	}
	s.findBehind(ctx, client)
	return s, nil
}

// Follow keeps the cluster up to date until ctx ends.
// It calls report, one call at a time, with nil when all watches are up, and with the first error of each outage.
func (s *Source) Follow(ctx context.Context, report func(error)) {
	feeds := []*feed{s.objects}
	if !s.HidesNodes {
		feeds = append(feeds, s.nodes)
	}
	if !s.HidesPods {
		feeds = append(feeds, s.pods)
	}
	var mutex sync.Mutex
	down := sets.New(feeds...)
	isReported := false
	var following sync.WaitGroup
	for _, f := range feeds {
		f.report = func(err error) {
			mutex.Lock()
			defer mutex.Unlock()
			switch {
			case ctx.Err() != nil:
			case err != nil:
				down.Insert(f)
				if !isReported {
					report(err)
				}
				isReported = true
			case down.Has(f):
				down.Delete(f)
				if down.Len() == 0 {
					isReported = false
					report(nil)
				}
			}
		}
		following.Go(func() { f.follow(ctx) })
	}
	following.Wait()
}
