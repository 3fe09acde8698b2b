package integration

import (
	"os"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/nrtwatch"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/role"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/simkubelet"
)

// expectNoneOffersHeld checks every version so far whose fingerprint is that of these pods against the kubelet's present state.
func (n *node) expectNoneOffersHeld(hashed ...*corev1.Pod) {
	n.t.Helper()
	for _, v := range n.objects.Since(0) {
		if free := n.Kubelet.Available(); v.Hashes(hashed...) && !v.OffersAtMost(free) {
			n.t.Errorf("version %s offers more than %v", v, free)
		}
	}
}

func TestTornAdmissionIsNotPublishedUnderAMatchingFingerprint(t *testing.T) {
	t.Parallel()
	n, _ := startedNode(t)
	n.addNICs()
	n.awaitTruth()
	pod := podWith("app", nic, "1")
	must(t, n.Bind(bounded(t), pod))
	admission, err := n.Kubelet.BeginAdmission(pod)
	must(t, err)
	// The worst case: the API is ahead of List, so the fingerprint would match from the first stage on.
	must(t, n.SetPhase(bounded(t), pod, corev1.PodRunning))
	for _, stage := range []simkubelet.Stage{simkubelet.Listed, simkubelet.DevicesListed, simkubelet.CPUsListed} {
		must(t, admission.Through(stage))
		n.awaitLists(2)
	}
	must(t, admission.Finish())
	n.awaitTruth(pod)
	n.expectNoneOffersHeld(pod)
}

func TestKubeletRestartNeverOffersWhatPodsHold(t *testing.T) {
	t.Parallel()
	for name, r := range map[string]role.Role{"with Pod objects": role.Chart(), "without Pod objects": role.Operator()} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := newNode(t, setup{role: r})
			n.addNICs()
			pods := []*corev1.Pod{n.runApp("first"), n.run(podWith("second", nic, "1"))}
			d := n.start()
			n.awaitTruth(pods...)

			restart := n.Kubelet.BeginRestart()
			must(t, restart.Through(simkubelet.SocketDown))
			must(t, n.Touch())
			d.awaitHealth("/readyz", false)
			for _, stage := range []simkubelet.Stage{simkubelet.RepliesEmpty, simkubelet.SomePodsListed, simkubelet.AllPodsListed} {
				must(t, restart.Through(stage))
				n.forceCycle()
			}
			must(t, restart.Finish())
			n.awaitTruthFrom(n.touchAndAwait().Index, pods...)
			n.expectNoneOffersHeld(pods...)
			for _, v := range n.objects.Since(0) {
				if _, listed := amounts(v, 0, nic); !v.Hashes(pods...) || !listed {
					t.Errorf("version %s lost a pod or the device's name", v)
				}
			}
		})
	}
}

func TestDaemonThatStartsBesideAStartingKubeletWaits(t *testing.T) {
	t.Parallel()
	n := newNode(t, setup{})
	pods := []*corev1.Pod{n.runApp("first"), n.runApp("second")}
	restart := n.Kubelet.BeginRestart()
	must(t, restart.Through(simkubelet.RepliesEmpty))
	n.start()
	n.awaitLists(2)
	must(t, restart.Through(simkubelet.SomePodsListed))
	n.awaitLists(2)
	must(t, restart.Finish())
	if truth := n.awaitTruth(pods...); truth.Index != 0 {
		t.Errorf("the first object was %s", n.objects.Since(0)[0])
	}
}

func TestLostPodStaysChargedUnderAFingerprintThatCannotMatch(t *testing.T) {
	t.Parallel()
	n, d := startedNode(t)
	lost := n.runApp("lost")
	n.awaitTruth(lost)
	withLost := n.Kubelet.Available()

	must(t, n.Kubelet.Forget(lost))
	must(t, n.Touch())
	published := n.await("the end of the freeze", func(v nrtwatch.Version) bool { return !v.Hashes(lost) })
	if !published.Offers(withLost) || published.Hashes() {
		t.Errorf("published %s, want %v under a fingerprint of no set of pods", published, withLost)
	}
	d.expectLoggedOnce(`level=WARN.*/lost`)

	must(t, n.Unbind(bounded(t), lost))
	n.awaitTruth()
}

func TestFinishedPodInALegacyListHoldsNothing(t *testing.T) {
	t.Parallel()
	n := newNode(t, setup{Options: simkubelet.Options{LegacyList: true}})
	n.start()
	job := n.runApp("job")
	n.awaitTruth(job)
	must(t, n.Complete(bounded(t), job))
	n.awaitAmounts(0, "cpu", [3]int64{4, 3, 3})
	n.awaitTruth(job, n.runApp("app"))
}

func TestPodThatNeverGetsResourcesDoesNotFreezeTheObject(t *testing.T) {
	t.Parallel()
	n, _ := startedNode(t)
	n.awaitTruth(n.run(podWith("app", "example.com/no-plugin", "1")))
}

func podWithLargerInit() *corev1.Pod {
	pod := simkubelet.GuaranteedPod("init-larger", "1", "1Gi")
	pod.Spec.InitContainers = []corev1.Container{simkubelet.NewContainer("setup", simkubelet.Limits{"cpu": "3", "memory": "2Gi", nic: "1"})}
	return pod
}

func TestInitContainersHiddenHoldingsAreCharged(t *testing.T) {
	t.Parallel()
	n, _ := startedNode(t)
	n.addNICs()
	pod := podWithLargerInit()
	must(t, n.Bind(bounded(t), pod))
	must(t, n.Kubelet.Admit(pod))
	n.awaitTruth()

	must(t, n.Kubelet.StartApp(pod))
	must(t, n.SetPhase(bounded(t), pod, corev1.PodRunning))
	if free := n.awaitTruth(pod).Available()[0]; free["cpu"] != 0 || free[nic] != 1 || free["memory"] != 7*simkubelet.Gi {
		t.Errorf("node-0 offers %v, want no CPU, one NIC and 7Gi", free)
	}

	// The entries linger in the state files.
	must(t, n.Complete(bounded(t), pod))
	n.awaitTruth(pod)
}

func TestBrokenStateFileCostsOnlyTheRefinement(t *testing.T) {
	t.Parallel()
	n := newNode(t, setup{})
	n.addNICs()
	n.run(podWithLargerInit())
	must(t, os.WriteFile(filepath.Join(n.Kubelet.Dir, "cpu_manager_state"), []byte("{broken"), 0o600))
	d := n.start()
	n.awaitAmounts(0, "cpu", [3]int64{4, 3, 2})
	n.touchAndAwait()
	d.expectLoggedOnce(`level=WARN.*/cpu_manager_state`)
	d.expectLoggedOnce(`level=WARN.*init-larger`)
}

func TestManagerThatIsOffOffersThePhysicalAmount(t *testing.T) {
	t.Parallel()
	for name, configKnown := range map[string]bool{"by the configuration": true, "by its silence": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := newNode(t, setup{Options: simkubelet.Options{Config: simkubelet.Config{MemoryManagerOff: true}}})
			if !configKnown {
				must(t, os.Remove(n.Kubelet.ConfigFile))
			}
			pod := n.run(simkubelet.GuaranteedPod("fractional", "500m", "1Gi"))
			n.start()
			n.awaitTruth(pod)
			n.awaitAmounts(1, "memory", [3]int64{9 * simkubelet.Gi, 9 * simkubelet.Gi, 9 * simkubelet.Gi})
		})
	}
}
