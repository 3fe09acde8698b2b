//go:build e2e

package e2e

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/e2e/devices"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/e2e/realnode"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/gateproc"
)

const (
	// waitTarget is the longest that a pod may stay unbound while it fits, under the gate's scheduler.
	waitTarget = 5 * time.Second
	// giveUpAfter ends such a wait, so that a stalled node does not stop the stream.
	giveUpAfter = time.Minute
)

// room is what each zone has free.
type room [2]struct{ cpus, nics int64 }

func roomIn(a amounts) (r room) {
	for zone := range r {
		r[zone].cpus, r[zone].nics = a[in(int64(zone), "cpu")].Available, a[in(int64(zone), devices.NIC)].Available
	}
	return r
}

func (r room) fits(pod podKind) bool {
	for _, zone := range r {
		if max(pod.cpus, pod.initCPUs) <= zone.cpus && pod.nics <= zone.nics {
			return true
		}
	}
	return false
}

// without takes a pod from every zone, since the kubelet has not chosen one yet.
func (r room) without(pod podKind) room {
	for zone := range r {
		r[zone].cpus -= max(pod.cpus, pod.initCPUs)
		r[zone].nics -= pod.nics
	}
	return r
}

func (r room) String() string {
	return fmt.Sprintf("%d+%d CPUs and %d+%d NICs", r[0].cpus, r[1].cpus, r[0].nics, r[1].nics)
}

// sample is the node at one moment.
type sample struct {
	free, offered room
	// unadmitted are the pods that are bound, and of which the kubelet has no record yet.
	unadmitted []*podRecord
}

// podRecord is what has happened to one pod.
type podRecord struct {
	streamPod
	// beforeBinding is the last sample in which it was not bound.
	beforeBinding sample
	fitsSince     time.Time
	longestWait   time.Duration
	bound, ended  bool
	deleteAt      time.Time
	deleted       bool
	rejection     rejection
}

// rejection is the cause for which the kubelet refused a pod.
type rejection string

const (
	offeredTooMuch rejection = "the object offered what the kubelet did not have"
	pluginAbsent   rejection = "the device plugin had not registered with the restarted kubelet"
	otherCause     rejection = "another cause"
)

// census follows the pods of a stream, and holds the kubelet's state files against the object.
type census struct {
	t     *testing.T
	began time.Time
	pods  []*podRecord
	last  sample
	// milliCPUs is the Node's allocatable. A pod fits only if all pods' requests stay within it, whatever a zone has free.
	milliCPUs int64
	// timeline has a line for each change, and is saved beside the logs.
	timeline  strings.Builder
	lastState string
	changedAt time.Time
}

func newCensus(t *testing.T) *census {
	object, err := node.Nodes().Get(deadline(t), realnode.Name, metav1.GetOptions{})
	must(t, err)
	c := &census{t: t, began: time.Now(), milliCPUs: object.Status.Allocatable.Cpu().MilliValue()}
	t.Cleanup(func() { save(t, "timeline.txt", c.timeline.String()) })
	return c
}

func (c *census) note(format string, args ...any) {
	fmt.Fprintf(&c.timeline, "%s %s\n", time.Now().Format("15:04:05.000"), fmt.Sprintf(format, args...))
}

func (c *census) add(pod streamPod) {
	c.pods = append(c.pods, &podRecord{streamPod: pod, beforeBinding: c.last})
	c.note("%s is created", pod.id)
}

// outstanding counts the pods that wait for room or hold some.
func (c *census) outstanding() (count int) {
	for _, pod := range c.pods {
		if !pod.ended {
			count++
		}
	}
	return count
}

// sample looks at the node once, and returns the pods that are due to be deleted.
func (c *census) sample() (due []string) {
	t := c.t
	object, err := node.Topologies().Get(deadline(t), realnode.Name, metav1.GetOptions{})
	must(t, err)
	list, err := node.Pods("").List(deadline(t), metav1.ListOptions{})
	must(t, err)
	now, state := time.Now(), readKubeletState(t)
	current := sample{free: roomIn(state.amounts(t, list.Items)), offered: roomIn(publishedAmounts(object))}
	objects := map[string]*corev1.Pod{}
	for i := range list.Items {
		objects[list.Items[i].Name] = &list.Items[i]
	}
	spare, unrequested := current.free, c.milliCPUs
	for _, pod := range list.Items {
		if pod.Spec.NodeName != "" && isLive(&pod) {
			unrequested -= milliCPUsOf(&pod)
		}
	}
	for _, record := range c.pods {
		if pod := objects[record.id]; pod != nil && pod.Spec.NodeName != "" && isLive(pod) && state.cpu.Entries[pod.UID] == nil {
			current.unadmitted, spare = append(current.unadmitted, record), spare.without(record.podKind)
		}
	}
	if text := fmt.Sprintf("free: %s; offered: %s; unadmitted: %s", current.free, current.offered, names(current.unadmitted)); text != c.lastState {
		c.lastState, c.changedAt = text, now
		c.note("%s", text)
	} else if now.Sub(c.changedAt) > patience {
		t.Fatalf("nothing has changed for %s: see whether kubelet.log ends with an error", patience)
	}

	for _, record := range c.pods {
		pod := objects[record.id]
		if pod == nil {
			record.ended = true
			continue
		}
		c.followWait(record, pod, now, spare.fits(record.podKind) && milliCPUsOf(pod) <= unrequested)
		if pod.Spec.NodeName == "" {
			record.beforeBinding = current
		}
		c.followPhase(record, pod, now)
		if !record.deleted && !record.deleteAt.IsZero() && now.After(record.deleteAt) {
			record.deleted, due = true, append(due, record.id)
		}
	}
	c.last = current
	return due
}

func milliCPUsOf(pod *corev1.Pod) int64 {
	requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
	return requests.Cpu().MilliValue()
}

// followWait measures from the first sample in which a pod fits to the first in which it is bound or fits no longer.
func (c *census) followWait(record *podRecord, pod *corev1.Pod, now time.Time, fits bool) {
	if !record.fitsSince.IsZero() {
		record.longestWait = max(record.longestWait, now.Sub(record.fitsSince))
	}
	switch {
	case pod.Spec.NodeName != "" && !record.bound:
		record.bound, record.fitsSince = true, time.Time{}
		c.note("%s is bound; its longest wait while it fit was %.1f s", record.id, record.longestWait.Seconds())
	case record.bound || !fits:
		record.fitsSince = time.Time{}
	case record.fitsSince.IsZero():
		record.fitsSince = now
	case record.longestWait > giveUpAfter:
		record.deleteAt = record.fitsSince
	}
}

func (c *census) followPhase(record *podRecord, pod *corev1.Pod, now time.Time) {
	switch {
	case record.ended:
	case pod.Status.Phase == corev1.PodFailed && strings.Contains(pod.Status.Message, "Pod was rejected"):
		before := record.beforeBinding
		switch {
		case strings.Contains(pod.Status.Message, "healthy devices"), strings.Contains(pod.Status.Message, "unregistered device"):
			record.rejection = pluginAbsent
		case before.offered.fits(record.podKind) && !before.free.fits(record.podKind):
			record.rejection = offeredTooMuch
		default:
			record.rejection = otherCause
		}
		text := fmt.Sprintf("%s is rejected with %s: %s. Before its binding the kubelet had %s, the object offered %s, and %s awaited admission. %s",
			record.id, pod.Status.Reason, record.rejection, before.free, before.offered, names(before.unadmitted), pod.Status.Message)
		c.t.Log(text)
		c.note("%s", text)
		record.ended, record.deleteAt = true, now.Add(finishedPodsStay)
	case !isLive(pod):
		c.note("%s has ended", record.id)
		record.ended, record.deleteAt = true, now.Add(finishedPodsStay)
	case pod.Status.Phase == corev1.PodRunning && !record.finishes && record.deleteAt.IsZero():
		record.deleteAt = now.Add(record.lifetime)
	}
}

func names(records []*podRecord) string {
	var ids []string
	for _, record := range records {
		ids = append(ids, record.id)
	}
	return cmp.Or(strings.Join(ids, ", "), "none")
}

func (c *census) report(scheduler string) {
	t := c.t
	var waits []time.Duration
	var late []*podRecord
	rejected := map[rejection]int{}
	for _, record := range c.pods {
		waits = append(waits, record.longestWait.Round(100*time.Millisecond))
		rejected[record.rejection]++
		if record.longestWait > waitTarget {
			late = append(late, record)
		}
	}
	slices.Sort(waits)
	t.Logf("%d pods in %s, seed %d", len(c.pods), time.Since(c.began).Round(time.Second), *streamSeed)
	for _, cause := range []rejection{offeredTooMuch, pluginAbsent, otherCause} {
		t.Logf("Rejected, %s: %d", cause, rejected[cause])
	}
	t.Logf("Pending while it fits: median %s, p99 %s, longest %s", waits[len(waits)/2], waits[len(waits)*99/100], waits[len(waits)-1])
	if rejected[offeredTooMuch]+rejected[pluginAbsent]+rejected[otherCause] > 0 {
		t.Error("the kubelet rejected pods")
	}
	if len(late) > 0 && scheduler == gateproc.SchedulerName {
		t.Errorf("%d pods fit and stayed Pending for over %s: %s", len(late), waitTarget, names(late))
	}
}
