package cluster

import (
	"cmp"
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
)

// SetPod takes a Pod from a watch. It ignores a version that is older than the one which UpdatePending has stored.
func (c *Cluster) SetPod(whole *corev1.Pod) {
	next := TrimPod(whole)
	c.replacePod(next.Name, next, whole.ResourceVersion, func(last *Pod) bool {
		return !next.Is(last) || !isOlder(next.Metadata.ResourceVersion, last.Metadata.ResourceVersion)
	})
}

// UpdatePending takes the answer to a patch of a waiting pod, so that the next decision need not wait for the watch.
func (c *Cluster) UpdatePending(whole *corev1.Pod) {
	next := TrimPod(whole)
	c.replacePod(next.Name, next, "", func(last *Pod) bool {
		return next.NodeName == "" && next.Is(last) && isOlder(last.Metadata.ResourceVersion, next.Metadata.ResourceVersion)
	})
}

// DeletePod forgets a Pod.
func (c *Cluster) DeletePod(name node.PodName) {
	c.replacePod(name, nil, "", always)
}

func always(*Pod) bool { return true }

// ListPods makes the cache's pods those of a new list. list passes each to store, and returns the list's version.
// A list shows neither the order of events nor the pods that came and went before it, and the cache notes that.
func (c *Cluster) ListPods(list func(store func(*corev1.Pod)) (version string, err error)) (string, error) {
	c.mutex.Lock()
	c.now++
	began := c.now
	gone := maps.Clone(c.pods)
	c.mutex.Unlock()
	version, err := list(func(whole *corev1.Pod) {
		next := TrimPod(whole)
		delete(gone, next.Name)
		c.replacePod(next.Name, next, "", always)
	})
	if err != nil {
		return "", err
	}
	for name := range gone {
		c.DeletePod(name)
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.now++
	c.podsVersion = version
	for name := range c.nodes {
		c.edit(name, func(n *NodeInfo) bool {
			n.noteList(began, c.now)
			return true
		})
	}
	return version, nil
}

// noteList takes back what the order of a list's items suggested: those pods may have started, and ended, at any time.
func (n *NodeInfo) noteList(began, now moment) {
	n.history.listed = began
	n.history.completeSince = now
	n.history.ended = slices.Clone(n.history.ended)
	for i, pod := range n.history.ended {
		early := *pod
		early.seen.terminating = 0
		n.history.ended[i] = &early
	}
}

// replacePod deletes a pod if next is nil. version is that of the watch's event, or "".
func (c *Cluster) replacePod(name node.PodName, next *Pod, version string, replaces func(last *Pod) bool) {
	c.mutex.Lock()
	c.now++
	c.podsVersion = cmp.Or(version, c.podsVersion)
	last := c.pods[name]
	if !replaces(last) {
		c.mutex.Unlock()
		return
	}
	delete(c.pods, name)
	delete(c.unbound, name)
	if next != nil {
		next.inherit(last, c.now)
		c.pods[name] = next
	}
	if isUnbound(next) {
		c.unbound[name] = next
	}
	c.countPriority(last, -1)
	c.countPriority(next, 1)
	touched := slices.Compact([]string{last.nodeOrNomination(), next.nodeOrNomination()})
	touched = slices.DeleteFunc(touched, func(name string) bool { return name == "" })
	for _, nodeName := range touched {
		c.edit(nodeName, func(n *NodeInfo) bool {
			n.replacePod(last, next, c.now)
			return true
		})
	}
	c.mutex.Unlock()

	for _, nodeName := range touched {
		c.OnNodeChange(nodeName)
	}
	if isUnbound(last) || isUnbound(next) {
		c.OnPendingChange(last, next)
	}
}

func isUnbound(pod *Pod) bool { return pod != nil && pod.NodeName == "" }

// HasCaughtUpWith tells whether the watch has brought every change of a Pod up to this version of one.
func (c *Cluster) HasCaughtUpWith(pod *Pod) bool {
	c.mutex.RLock()
	defer c.mutex.RUnlock()
	return !isOlder(c.podsVersion, pod.Metadata.ResourceVersion)
}

func (c *Cluster) countPriority(pod *Pod, change int) {
	if pod == nil || pod.NodeName == "" || pod.Finished() {
		return
	}
	c.priorities[pod.Priority] += change
	if c.priorities[pod.Priority] == 0 {
		delete(c.priorities, pod.Priority)
	}
}

// LowestPriority returns that of all pods on nodes. A pod whose own is no higher can preempt nobody.
func (c *Cluster) LowestPriority() int32 {
	c.mutex.RLock()
	defer c.mutex.RUnlock()
	lowest := int32(math.MaxInt32)
	for priority := range c.priorities {
		lowest = min(lowest, priority)
	}
	return lowest
}
