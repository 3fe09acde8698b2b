package ledger

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node/nodetest"
)

// history feeds a ledger the readings of a node with at most one pod, named app.
type history struct {
	t      *testing.T
	ledger *Ledger
	node.Reading
}

func newHistory(t *testing.T) *history {
	h := &history{t: t, ledger: New(), Reading: *nodetest.Idle(0, 1)}
	h.expect("an idle node", true, node.NoDoubt)
	return h
}

// bind replaces the Pod object by a Pending one that asks for two CPUs and memory.
func (h *history) bind(uid types.UID) *node.Pod {
	h.PodObjects = []node.Pod{{
		Name: nodetest.Named("app"), UID: uid, Phase: corev1.PodPending, Guaranteed: true,
		Containers: []node.Container{{Name: "a", Role: node.App, MilliCPU: 2000, MemoryBytes: nodetest.Gi}},
	}}
	return &h.PodObjects[0]
}

func container(name string, withMemory bool, cpus ...int) node.ContainerResources {
	c := node.ContainerResources{Name: name, Resources: node.Resources{CPUs: cpus}}
	if withMemory {
		c.Memory = nodetest.Memory(nodetest.Gi, 0)
	}
	return c
}

func (h *history) list(containers ...node.ContainerResources) {
	h.Listed = []node.PodResources{{Name: nodetest.Named("app"), Containers: containers}}
}

func (h *history) writeState(uid types.UID, containers ...node.ContainerResources) {
	h.State = node.State{Read: []node.StateFile{node.CPUFile, node.MemoryFile}, Pods: map[types.UID][]node.ContainerResources{uid: containers}}
}

func (h *history) read() *Statement {
	h.At = h.At.Add(time.Second)
	return h.ledger.Update(new(h.Reading))
}

// expect takes a reading, and checks the match, the doubt about the Pod object, and the CPUs that are charged.
func (h *history) expect(when string, canMatch bool, doubt node.Doubt, cpus ...int) *Statement {
	h.t.Helper()
	s, gotDoubt := h.read(), node.NoDoubt
	var charged []int
	for _, pod := range s.Pods {
		gotDoubt += pod.Doubt
		for _, held := range pod.Holdings {
			charged = append(charged, held.CPUs...)
		}
	}
	if slices.Sort(charged); s.CanMatch != canMatch || gotDoubt != doubt || !slices.Equal(slices.Compact(charged), cpus) {
		h.t.Errorf("%s: can match %t, doubt %q, CPUs %v; want %t, %q, %v", when, s.CanMatch, gotDoubt, charged, canMatch, doubt, cpus)
	}
	return s
}

func TestOrdinaryLife(t *testing.T) {
	h := newHistory(t)
	pod := h.bind("one")
	h.expect("bound", false, node.AwaitsAdmission)
	h.list(container("a", false, 2, 3))
	h.expect("listed without its memory", false, node.AwaitsAdmission, 2, 3)
	h.list(container("a", true, 2, 3))
	h.expect("listed with all", true, node.NoDoubt, 2, 3)
	h.list(container("a", false))
	h.expect("emptied", true, node.Lost, 2, 3)
	h.Listed, h.At = nil, h.At.Add(time.Hour)
	if s := h.expect("absent for an hour", true, node.Lost, 2, 3); !s.Pods[0].IsOverdue(h.At) {
		t.Error("the doubt is not overdue")
	}
	h.list(container("a", true, 2, 3))
	pod.Phase = corev1.PodSucceeded
	h.expect("finished, in the List of an older kubelet", true, node.NoDoubt)
}

func TestStateFilesShowAnAdmissionWithNoCall(t *testing.T) {
	h := newHistory(t)
	h.SkippedList = true
	h.writeState("dead", container("a", true, 6, 7))
	h.ledger.lastEntries = h.State.Pods
	pod := h.bind("one")
	if s := h.expect("bound", false, node.AwaitsAdmission); !s.FollowUp.AskSince.IsZero() {
		t.Error("the kubelet is to be asked")
	}
	h.writeState("one", container("a", true, 2, 3))
	h.expect("in the files", true, node.NoDoubt, 2, 3)
	pod.Phase = corev1.PodFailed
	if s := h.expect("finished", true, node.NoDoubt); s.FollowUp != (FollowUp{}) {
		t.Errorf("there is a follow-up: %+v", s.FollowUp)
	}
}

func TestRefusalOrDeletionEndsTheDoubt(t *testing.T) {
	h := newHistory(t)
	pod := h.bind("refused")
	h.expect("bound", false, node.AwaitsAdmission)
	pod.Phase = corev1.PodFailed
	h.expect("refused", true, node.NoDoubt)
	h.bind("deleted")
	h.expect("bound again", false, node.AwaitsAdmission)
	h.PodObjects = nil
	h.expect("deleted", true, node.NoDoubt)
}

func TestPodsThatGetLessThanTheyRequest(t *testing.T) {
	for name, alter := range map[string]func(*node.Pod){
		"pod-level resources": func(pod *node.Pod) { pod.PodLevel = []node.Request{{Name: "cpu", Count: 2000}} },
		"a resource with no plugin": func(pod *node.Pod) {
			pod.Guaranteed, pod.Containers[0].Extended = false, []node.Request{{Name: nodetest.NIC, Count: 1}}
		},
	} {
		h := newHistory(t)
		pod := h.bind("one")
		alter(pod)
		h.list(container("a", false))
		h.expect(name+", before the start time", false, node.AwaitsAdmission)
		pod.HasStartTime, h.SkippedList = true, true
		h.expect(name+", with an older List", false, node.AwaitsAdmission)
		h.SkippedList = false
		h.expect(name, true, node.NoDoubt)
		h.Listed = nil
		h.expect(name+", at its end", true, node.NoDoubt)
	}
}

func TestPodsThatNeedNoDevice(t *testing.T) {
	h := newHistory(t)
	pod := h.bind("zero")
	pod.Guaranteed, pod.Containers[0].Extended = false, []node.Request{{Name: nodetest.NIC}}
	h.expect("a request for zero devices", true, node.NoDoubt)
	pod = h.bind("dra")
	pod.Guaranteed, pod.Containers[0].Extended, pod.ServedByDRA = false, []node.Request{{Name: nodetest.NIC, Count: 1}},
		[]corev1.ResourceName{nodetest.NIC}
	h.list(container("a", false))
	h.expect("a request that DRA serves", true, node.NoDoubt)
}

func TestStartedPodThatWasNeverListedIsChargedFromTheStateFiles(t *testing.T) {
	h := newHistory(t)
	h.bind("one").Phase = corev1.PodRunning
	h.writeState("one", container("a", true, 2, 3))
	h.expect("absent", false, node.NeverListed, 2, 3)
	h.SkippedList = true
	h.expect("with no new List", false, node.NeverListed, 2, 3)
}

func TestPredecessorInListDoesNotAdmitItsNamesake(t *testing.T) {
	h := newHistory(t)
	h.bind("old")
	h.list(container("a", true, 2, 3))
	h.expect("the first pod", true, node.NoDoubt, 2, 3)
	pod := h.bind("new")
	h.expect("recreated", false, node.AwaitsAdmission, 2, 3)
	pod.HasStartTime = true
	h.list(container("a", true, 4, 5))
	h.expect("started", true, node.NoDoubt, 4, 5)
}

func TestPredecessorThatWasNeverListedDoesNotAdmitItsNamesake(t *testing.T) {
	h := newHistory(t)
	h.bind("old")
	h.expect("the first pod", false, node.AwaitsAdmission)
	h.bind("new")
	h.list(container("a", true, 2, 3))
	h.expect("recreated just after its admission", false, node.AwaitsAdmission, 2, 3)
}

func TestListOfAStartingKubeletDoesNotProveThatAPodHoldsNothing(t *testing.T) {
	h := newHistory(t)
	allocatable := h.Allocatable
	h.bind("one").Phase = corev1.PodRunning
	h.list(container("a", false))
	h.KubeletStarted, h.SkippedAllocatable = h.At, true
	h.expect("before it is asked for allocatable", false, node.AwaitsAdmission)
	h.Allocatable, h.SkippedAllocatable = node.Resources{}, false
	h.expect("while nothing is allocatable", false, node.AwaitsAdmission)
	h.Allocatable = allocatable
	h.list(container("a", true, 2, 3))
	h.expect("once it has started", true, node.NoDoubt, 2, 3)
}

func TestStartedPodIsChargedFromTheStateFilesWhileTheKubeletIsDown(t *testing.T) {
	h := newHistory(t)
	h.bind("one").Phase = corev1.PodRunning
	h.writeState("one", container("a", false, 2, 3))
	h.SkippedList, h.SkippedAllocatable = true, true
	h.expect("no List", false, node.AwaitsAdmission, 2, 3)
}

func TestStaleObjectDoesNotHideItsSuccessor(t *testing.T) {
	h := newHistory(t)
	h.bind("old").Phase = corev1.PodFailed
	h.list(container("a", true, 2, 3))
	h.PodObjectsAreStale = true
	h.expect("the watch is cut", false, node.NoDoubt, 2, 3)
	h.PodObjectsAreStale = false
	h.writeState("new", container("a", true, 2, 3), container("init", false, 2, 3, 4, 5))
	h.expect("the watch lags unseen", true, node.NoDoubt, 2, 3, 4, 5)
}

func TestInitContainerKeepsTheMatchBackUntilItsStateFileShowsIt(t *testing.T) {
	h := newHistory(t)
	h.writeState("other")
	pod := h.bind("one")
	pod.Containers, pod.Phase = append(pod.Containers, node.Container{Name: "init", Role: node.Init, MilliCPU: 3000}), corev1.PodRunning
	h.list(container("a", true, 2, 3))
	h.expect("the file is behind", false, node.NotInStateFiles, 2, 3)
	h.writeState("one", container("a", true, 2, 3), container("init", false, 1, 2, 3))
	h.expect("the file has caught up", true, node.NoDoubt, 1, 2, 3)
}

func TestWithoutObjectsARestartedKubeletIsNotBelievedAtOnce(t *testing.T) {
	h := newHistory(t)
	h.HasPodObjects = false
	h.list(container("a", true, 2, 3))
	h.expect("before", true, node.NoDoubt, 2, 3)
	complete := h.Allocatable
	h.KubeletStarted, h.Listed, h.Allocatable = h.At, nil, node.Resources{}
	if s := h.expect("empty replies", true, node.NoDoubt, 2, 3); len(s.Allocatable.CPUs) != 7 || s.CPUManagerOff {
		t.Errorf("allocatable is %v", s.Allocatable)
	}
	h.Allocatable = complete
	h.expect("a short List", true, node.NoDoubt, 2, 3)
	h.At = h.At.Add(startsWithin)
	h.expect("a List that stays short", true, node.NoDoubt)
}

func TestManagerIsOff(t *testing.T) {
	for name, c := range map[string]struct {
		configured, inFile node.MemoryPolicy
		after              time.Duration
		off                bool
	}{
		"by the configuration":         {configured: node.MemoryNone, off: true},
		"by its state file":            {configured: node.MemoryStatic, inFile: node.MemoryNone, off: true},
		"not yet by its silence":       {after: offAfter - 2*time.Second},
		"by its silence":               {after: offAfter, off: true},
		"never against its state file": {inFile: node.MemoryStatic, after: time.Hour},
	} {
		h := &history{t: t, ledger: New(), Reading: *nodetest.Idle(0)}
		h.Allocatable.Memory, h.Policy.Memory = nil, c.configured
		h.State = node.State{Read: []node.StateFile{node.MemoryFile}, MemoryPolicy: c.inFile}
		h.read()
		h.At = h.At.Add(c.after)
		if s := h.read(); s.MemoryManagerOff != c.off || (s.Incomplete == nil) != c.off || s.CPUManagerOff {
			t.Errorf("%s: off is %t, incomplete is %v", name, s.MemoryManagerOff, s.Incomplete)
		}
	}
}

func TestDeviceNameLeavesAfterFiveMinutes(t *testing.T) {
	running, restarted := newHistory(t), newHistory(t)
	running.Allocatable.Devices = nodetest.NICs(1, "a")
	running.read()
	running.Allocatable.Devices = nil
	restarted.ledger.RecallDeviceNames([]node.ZoneDevice{{Zone: 1, Resource: nodetest.NIC}})

	for _, h := range []*history{running, restarted} {
		expiry := h.read().FollowUp.ChangesAt
		if h.At = h.At.Add(forgetPluginAfter - 2*time.Second); len(h.read().DeviceNames) != 1 {
			t.Error("the name left early")
		}
		if names := h.read().DeviceNames; len(names) != 0 || !h.At.Equal(expiry) {
			t.Errorf("at %s the names are %v; the change was announced for %s", h.At, names, expiry)
		}
	}
}

// largeInit is a pod whose init container has four CPUs and 2Gi, and whose app has two CPUs and 1Gi.
func (h *history) largeInit(uid types.UID) *node.Pod {
	pod := h.bind(uid)
	pod.Containers = slices.Insert(pod.Containers, 0, node.Container{
		Name: "init", Role: node.Init, MilliCPU: 4000, MemoryBytes: 2 * nodetest.Gi,
	})
	return pod
}

func TestMemoryThatTheAppReusesIsChargedOnce(t *testing.T) {
	initWith := func(bytes int64) node.ContainerResources {
		return node.ContainerResources{Name: "init", Resources: node.Resources{CPUs: []int{4, 5, 6, 7}, Memory: nodetest.Memory(bytes, 0)}}
	}
	h := newHistory(t)
	h.largeInit("one")
	h.list(container("a", true, 4, 5))
	for _, step := range []struct {
		when    string
		entries []node.ContainerResources
		want    int64
	}{
		{"List is ahead of the file", []node.ContainerResources{container("a", false, 4, 5), initWith(2 * nodetest.Gi)}, 2 * nodetest.Gi},
		{"the file has both in full", []node.ContainerResources{container("a", true, 4, 5), initWith(2 * nodetest.Gi)}, 2 * nodetest.Gi},
		{"the file has the cut", []node.ContainerResources{container("a", true, 4, 5), initWith(nodetest.Gi)}, 2 * nodetest.Gi},
		{"the app has started", []node.ContainerResources{container("a", true, 4, 5), container("init", false, 4, 5, 6, 7)}, nodetest.Gi},
	} {
		h.writeState("one", step.entries...)
		var charged int64
		for _, held := range h.expect(step.when, true, node.NoDoubt, 4, 5, 6, 7).Pods[0].Holdings {
			for _, block := range held.Memory {
				charged += block.Bytes
			}
		}
		if charged != step.want {
			t.Errorf("%s: %d bytes are charged, want %d", step.when, charged, step.want)
		}
	}
}

func TestNoMatchUntilEveryPodIsAdmittedAgain(t *testing.T) {
	h := newHistory(t)
	nodetest.AddPod(&h.Reading, "first", corev1.PodRunning, container("a", true, 2, 3).Resources)
	nodetest.AddPod(&h.Reading, "second", corev1.PodRunning, container("a", true, 4, 5).Resources)
	h.writeState("first", container("a", true, 2, 3))
	h.State.Pods["second"] = []node.ContainerResources{container("a", true, 4, 5)}
	h.expect("before", true, node.NoDoubt, 2, 3, 4, 5)

	listed := func(name string, cpus ...int) node.PodResources {
		return node.PodResources{Name: nodetest.Named(name), Containers: []node.ContainerResources{container("a", true, cpus...)}}
	}
	h.KubeletStarted = h.At.Add(time.Second)
	h.Listed = []node.PodResources{listed("second", 2, 3)}
	h.writeState("second", container("a", true, 2, 3))
	h.expect("the second has the first's CPUs", false, node.NotInStateFiles, 2, 3)
	h.At = h.At.Add(time.Minute)
	h.expect("the kubelet is slow", false, node.NotInStateFiles, 2, 3)

	h.State.Pods = node.Entries{"first": {container("a", true, 4, 5)}, "second": h.State.Pods["second"]}
	h.SkippedList = true
	h.expect("only the files have the first", false, node.NotInStateFiles, 2, 3, 4, 5)
	h.SkippedList = false
	h.Listed = []node.PodResources{listed("first", 4, 5), listed("second", 2, 3)}
	h.expect("both are back", true, node.NoDoubt, 2, 3, 4, 5)
}

func TestNameWithoutZonesOutlivesARestart(t *testing.T) {
	h := newHistory(t)
	h.Allocatable.Devices = nodetest.NICs(node.NoZone, "a")
	h.read()
	h.Allocatable.Devices = nil
	if names := h.read().DeviceNames; !slices.Equal(names, []node.ZoneDevice{{Zone: node.NoZone, Resource: nodetest.NIC}}) {
		t.Error(names)
	}
}

func TestEntryWithoutAPodStaysChargedWhileTheKubeletStarts(t *testing.T) {
	h := &history{t: t, ledger: New(), Reading: *nodetest.Idle(0, 1)}
	h.KubeletStarted = h.At
	h.writeState("static", container("a", true, 2, 3))
	h.bind("one").Phase = corev1.PodRunning
	h.expect("List is short", false, node.NeverListed, 2, 3)
	h.list(container("a", true, 4, 5))
	h.expect("List is whole", true, node.NoDoubt, 4, 5)
}
