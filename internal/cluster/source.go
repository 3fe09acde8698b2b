package cluster

import (
	"cmp"
	"context"
	"sync"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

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
	s := &Source{Cluster: c, Missing: []string{}}
	s.objects = &feed{
		client: client.Topology, resource: ObjectsResource, list: s.listObjects, reconnect: client.reconnect,
		set:    func(o object) { c.SetObject(o.(*v1alpha2.NodeResourceTopology)) },
		remove: func(o object) { c.DeleteObject(o.GetName()) },
	}
	s.nodes = &feed{
		client: client.Core, resource: "nodes", list: s.listNodes, reconnect: client.reconnect,
		set:    func(o object) { c.SetNode(o.(*corev1.Node)) },
		remove: func(o object) { c.DeleteNode(o.GetName()) },
	}
	s.pods = &feed{
		client: client.Core, resource: "pods", list: s.listPods, reconnect: client.reconnect,
		set:    func(o object) { c.SetPod(o.(*corev1.Pod)) },
		remove: func(o object) { c.DeletePod(node.PodName{Namespace: o.GetNamespace(), Name: o.GetName()}) },
	}
	return s
}

func (s *Source) listObjects(ctx context.Context) (string, error) {
	store := func(o *v1alpha2.NodeResourceTopology) { s.setObject(o, true) }
	return listByNode(ctx, s.Cluster, s.objects, store, s.DeleteObject)
}

func (s *Source) listNodes(ctx context.Context) (string, error) {
	return listByNode(ctx, s.Cluster, s.nodes, s.SetNode, s.DeleteNode)
}

// listByNode stores a list of objects that are named after nodes, and removes those that it lacks.
func listByNode[T object](ctx context.Context, c *Cluster, f *feed, store func(T), remove func(name string)) (string, error) {
	listed := sets.New[string]()
	version, err := listPages(ctx, f.request, metav1.ListOptions{}, func(o T) {
		listed.Insert(o.GetName())
		store(o)
	})
	for _, n := range c.NodeInfos() {
		if err == nil && !listed.Has(n.Name) {
			remove(n.Name)
		}
	}
	return version, err
}

func (s *Source) listPods(ctx context.Context) (string, error) {
	return s.ListPods(func(store func(*corev1.Pod)) (string, error) {
		return listPages(ctx, s.pods.request, metav1.ListOptions{}, store)
	})
}

// load lists the Pods after the objects. A pod that an object has and the Pods lack is then known to have ended.
func (s *Source) load(ctx context.Context) (objectsErr, nodesErr, podsErr error) {
	var lists sync.WaitGroup
	lists.Go(func() { nodesErr = s.nodes.load(ctx) })
	objectsErr = s.objects.load(ctx)
	podsErr = s.pods.load(ctx)
	lists.Wait()
	return objectsErr, nodesErr, podsErr
}

// Load lists the cluster once. It goes without the Nodes or the Pods if these may not be listed.
func Load(ctx context.Context, client *Client) (*Source, error) {
	s := NewSource(client)
	objectsErr, nodesErr, podsErr := s.load(ctx)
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
		s.Missing = append(s.Missing,
			"Nodes, so those without an object are not shown, and their allocatable is not heeded: "+nodesErr.Error())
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
	if s.objects.version == "" {
		// A feed whose list fails here tries again below, and reports why.
		_, _, _ = s.load(ctx)
	}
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
		note := func(err error) {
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
		following.Go(func() { f.follow(ctx, note) })
	}
	following.Wait()
}
