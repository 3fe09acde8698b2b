package integration

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"k8s.io/utils/cpuset"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/diagnose/nodecheck"
	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/nrtupdater"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/faultproxy"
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

// awaitDoubt waits for an object whose fingerprint is neither that of these pods, nor that of all but the last.
func (n *node) awaitDoubt(pods ...*corev1.Pod) nrtwatch.Version {
	n.t.Helper()
	return n.await("a fingerprint that cannot match", func(v nrtwatch.Version) bool {
		return !v.Hashes(pods...) && !v.Hashes(pods[:len(pods)-1]...)
	})
}

// noStateFiles is the flag for an exporter that sees only the kubelet's socket.
func (n *node) noStateFiles() string { return "--kubelet-dir=" + n.t.TempDir() }

func TestFingerprintCannotMatchFromTheBindingUntilTheAdmission(t *testing.T) {
	t.Parallel()
	for _, seesStateFiles := range []bool{true, false} {
		t.Run(fmt.Sprint("state files ", seesStateFiles), func(t *testing.T) {
			t.Parallel()
			n := newNode(t, setup{})
			n.addNICs()
			if seesStateFiles {
				n.start()
			} else {
				n.start(n.noStateFiles())
			}
			n.awaitTruth()
			pod := podWith("app", nic, "1")
			must(t, n.Bind(bounded(t), pod))
			bound := n.awaitDoubt(pod)
			admission, err := n.Kubelet.BeginAdmission(pod)
			must(t, err)
			for _, stage := range []simkubelet.Stage{simkubelet.Listed, simkubelet.DevicesListed, simkubelet.CPUsListed} {
				must(t, admission.Through(stage))
				n.awaitLists(2)
			}
			for _, v := range n.objects.Since(bound.Index) {
				if v.Hashes() {
					t.Errorf("version %s matches before the admission", v)
				}
			}
			must(t, admission.Finish())
			n.awaitTruth()
		})
	}
}

func TestRefusalOrDeletionEndsTheDoubt(t *testing.T) {
	t.Parallel()
	n, _ := startedNode(t)
	deleted, refused := simkubelet.GuaranteedPod("deleted", "2", "1Gi"), simkubelet.GuaranteedPod("refused", "9", "1Gi")
	must(t, n.Bind(bounded(t), deleted))
	n.awaitDoubt(deleted)
	must(t, n.Unbind(bounded(t), deleted))
	n.awaitTruth()

	must(t, n.Bind(bounded(t), refused))
	n.awaitDoubt(refused)
	must(t, n.SetPhase(bounded(t), refused, corev1.PodFailed))
	n.awaitTruth(refused)
}

func TestPodInDoubtDelaysNoOtherAndIsNamedEverywhere(t *testing.T) {
	t.Parallel()
	n, d := startedNode(t, "--metrics-mode=http", "--metrics-ip=127.0.0.1", "--metrics-port=0")
	stuck := simkubelet.GuaranteedPod("stuck", "1", "1Gi")
	must(t, n.Bind(bounded(t), stuck))
	app := n.runApp("app")
	if v := n.await("the other pod's numbers", func(v nrtwatch.Version) bool { return v.Offers(n.Kubelet.Available()) }); v.Hashes(app) {
		t.Errorf("version %s matches", v)
	}

	d.expectLoggedOnce(`level=WARN.*/stuck has been in doubt`)
	series := fmt.Sprintf(`rte_pod_in_doubt{namespace=%q,node=%[1]q,pod="stuck",reason="awaits_admission"} 1`, n.Name)
	awaitSeries := func(present bool) {
		d.awaitMetrics(series, func(page string) bool { return strings.Contains(page, series) == present })
	}
	awaitSeries(true)
	expectText(t, n.command(0, "inspect"), "Pods in doubt - "+n.Name+"/stuck: it is bound")
	n.expectFinding(nodecheck.Fail, "pods in doubt", "/stuck: it is bound")

	must(t, n.Unbind(bounded(t), stuck))
	n.awaitTruth(app)
	awaitSeries(false)
}

func TestPodsThatPinNothingOrEndLateStallNobody(t *testing.T) {
	t.Parallel()
	n, _ := startedNode(t)
	podLevel := simkubelet.GuaranteedPod("pod-level", "1", "1Gi")
	podLevel.Spec.Resources = &podLevel.Spec.Containers[0].Resources
	hashed := []*corev1.Pod{n.run(podLevel), n.run(podWith("no-plugin", "example.com/no-plugin", "1"))}
	// The API goes on showing this pod as Running.
	must(t, n.Kubelet.Forget(n.run(simkubelet.BurstablePod("ended"))))
	n.awaitTruth(append(hashed, n.runApp("app"))...)
}

func TestRecreatedPodIsChargedWhileTheWatchIsCut(t *testing.T) {
	t.Parallel()
	n, _ := startedNode(t)
	n.addNICs()
	old := n.run(podWithLargerInit())
	must(t, n.Complete(bounded(t), old))
	n.awaitTruth(old)

	release := n.holdRequests(func(r faultproxy.Request) bool { return r.Resource == "pods" })
	n.proxy.DropWatches()
	must(t, n.Unbind(bounded(t), old))
	recreated := n.run(podWithLargerInit())
	if v := n.await("the new pod's numbers", func(v nrtwatch.Version) bool { return v.Offers(n.Kubelet.Available()) }); v.Index == 0 {
		t.Errorf("the first version is %s", v)
	}
	n.awaitDoubt(recreated)
	release()
	n.awaitTruth(recreated)
}

func TestRecreatedPodIsChargedWhileTheExporterIsFrozen(t *testing.T) {
	t.Parallel()
	n, d := startedNode(t)
	n.addNICs()
	pod := n.run(podWithLargerInit())
	from := n.awaitTruth(pod).Index
	for range 4 {
		must(t, syscall.Kill(d.PID(), syscall.SIGSTOP))
		must(t, n.Delete(bounded(t), pod))
		pod = n.run(podWithLargerInit())
		must(t, syscall.Kill(d.PID(), syscall.SIGCONT))
		n.awaitTruthFrom(n.touchAndAwait().Index, pod)
	}
	for _, v := range n.objects.Since(from) {
		if v.Hashes(pod) && !v.OffersAtMost(n.Kubelet.Available()) {
			t.Errorf("version %s offers what the pod holds", v)
		}
	}
}

// holdRequests keeps some requests from the API server until it is released.
func (n *node) holdRequests(matches func(faultproxy.Request) bool) (release func()) {
	released, release := context.WithCancel(n.t.Context())
	n.proxy.Intercept(func(request faultproxy.Request, _ http.ResponseWriter, r *http.Request) bool {
		if matches(request) {
			select {
			case <-released.Done():
			case <-r.Context().Done():
			}
		}
		return false
	})
	return release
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

func TestDaemonThatStartsBesideAStartingKubeletOffersNothingHeld(t *testing.T) {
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
	n.awaitTruth(pods...)
	if first := n.objects.Since(0)[0]; !first.Offers(n.Kubelet.Available()) {
		t.Errorf("the first object was %s", first)
	}
}

func TestLostPodStaysChargedUntilTheAPIShowsItsEnd(t *testing.T) {
	t.Parallel()
	n, d := startedNode(t)
	lost := n.runApp("lost")
	n.awaitTruth(lost)
	withLost := n.Kubelet.Available()

	must(t, n.Kubelet.Forget(lost))
	must(t, n.Touch())
	d.expectLoggedOnce(`level=WARN.*/lost`)
	if published := n.touchAndAwait(); !published.Offers(withLost) || !published.Hashes(lost) {
		t.Errorf("published %s, want %v under the usual fingerprint", published, withLost)
	}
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

func TestStateFileThatBreaksKeepsWhatItLastSaid(t *testing.T) {
	t.Parallel()
	n, d := startedNode(t)
	n.addNICs()
	pod := n.run(podWithLargerInit())
	from := n.awaitTruth(pod).Index
	for _, file := range []string{"cpu_manager_state", "memory_manager_state", "device-plugins/kubelet_internal_checkpoint"} {
		writeFile(t, filepath.Join(n.Kubelet.Dir, file), `{"policyName":"sta`)
		d.awaitLog(`level=WARN.*/` + file)
	}
	n.touchAndAwait()
	for _, v := range n.objects.Since(from) {
		if !v.Offers(n.Kubelet.Available()) {
			t.Errorf("version %s differs from %v", v, n.Kubelet.Available())
		}
	}
}

func TestLeakedCPUsAreNotOffered(t *testing.T) {
	t.Parallel()
	n, d := startedNode(t)
	writeFile(t, filepath.Join(n.Kubelet.Dir, "cpu_manager_state"), `{"policyName":"static","defaultCpuSet":"0-3,6-7"}`)
	n.awaitAmounts(1, "cpu", [3]int64{4, 4, 2})
	expectText(t, n.command(1, "doctor"), "warn leaked CPUs CPUs 4-5", "fail next start the kubelet would not start")
	d.expectLoggedOnce(`level=WARN.*CPUs 4-5 have leaked.*Drain`)
}

func TestFullPCPUsOnlyOffersWholeCores(t *testing.T) {
	t.Parallel()
	machine := simkubelet.UniformMachine(2, 8, 8*simkubelet.Gi)
	machine[0].ReservedCPUs = cpuset.New(0, 2)
	n := newNode(t, setup{Options: simkubelet.Options{Machine: machine, Config: simkubelet.Config{FullPCPUsOnly: true}}})
	n.start()
	n.awaitAmounts(0, "cpu", [3]int64{8, 6, 4})
}

func TestNameLeavesWhenItsPluginReturnsWithoutTopology(t *testing.T) {
	t.Parallel()
	n, d := startedNode(t)
	isListed := func(v nrtwatch.Version) bool { _, listed := amounts(v, 0, nic); return listed }
	for _, whileStopped := range []bool{false, true} {
		n.addNICs()
		n.await("the name", isListed)
		if whileStopped {
			d.stop()
		}
		must(t, n.Kubelet.RegisterPlugin(nic, []simkubelet.Device{{ID: "a"}}))
		if whileStopped {
			n.start()
		}
		n.await("the name to leave", func(v nrtwatch.Version) bool { return !isListed(v) })
	}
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
			n.start(n.noStateFiles())
			n.awaitTruth(pod)
			n.awaitAmounts(1, "memory", [3]int64{9 * simkubelet.Gi, 9 * simkubelet.Gi, 9 * simkubelet.Gi})
		})
	}
}

func TestWhatARestartedKubeletRestoresIsNotOfferedWhileItIsDown(t *testing.T) {
	t.Parallel()
	n, _ := quietNode(t)
	app := n.runApp("app")
	held := n.awaitTruth(app).Available()
	must(t, n.Complete(bounded(t), app))
	n.awaitTruth(app)

	restart := n.Kubelet.BeginRestart()
	must(t, restart.Through(simkubelet.SocketDown))
	n.await("the dead pod's entries", func(v nrtwatch.Version) bool { return v.Offers(held) })
	must(t, restart.Finish())
	n.awaitTruth(app)
}

func TestDeletedStateFilesLeaveAnInitContainersCPUsCharged(t *testing.T) {
	t.Parallel()
	n, _ := startedNode(t)
	n.addNICs()
	pod := n.run(podWithLargerInit())
	from := n.awaitTruth(pod).Index
	restart := n.Kubelet.BeginRestart()
	must(t, restart.Through(simkubelet.SocketDown))
	writeFile(t, filepath.Join(n.Kubelet.Dir, "cpu_manager_state"), `{"policyName":"static","defaultCpuSet":"0-7"}`)
	must(t, restart.Through(simkubelet.PodsEmptied))
	n.forceCycle()
	must(t, restart.Finish())
	n.forceCycle()
	n.awaitTruth(pod)
	for _, v := range n.objects.Since(from) {
		if v.Available()[0][corev1.ResourceCPU] > 0 {
			t.Errorf("the init container's CPUs were offered: %s", v)
		}
	}
}

func TestHeartbeatWithoutPodObjectsShowsAForcedDeleteAtOnce(t *testing.T) {
	t.Parallel()
	n := newNode(t, setup{role: role.Operator()})
	must(t, n.Kubelet.Backdate())
	n.start("--heartbeat-interval=3s")
	app := n.runApp("app")
	written := n.awaitTruth(app)
	// Just after a beat, nothing else is on its way.
	beat := n.awaitFrom(written.Index+1, "a heartbeat", anyVersion)
	must(t, n.Kubelet.Forget(app))
	forgotten := time.Now()
	next := n.awaitFrom(beat.Index+1, "a later reading", func(v nrtwatch.Version) bool {
		readAt, err := time.Parse(time.RFC3339Nano, v.Annotations[nrtupdater.AnnotationReadAt])
		return err == nil && readAt.After(forgotten.Add(time.Second))
	})
	if !next.Hashes() {
		t.Errorf("the next write still has the pod: %s", next)
	}
}
