package integration

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/faultproxy"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/nrtwatch"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/simkubelet"
)

// expectOneFailureAndRecovery checks that the daemon is ready again, and has told of the outage in two lines.
func (d *daemon) expectOneFailureAndRecovery() {
	d.t.Helper()
	d.awaitHealth("/readyz", true)
	d.expectLoggedOnce(failureLine)
	d.expectLoggedOnce(recoveryLine)
}

func TestHealsAfterAFaultOfTheAPIServer(t *testing.T) {
	t.Parallel()
	for _, fault := range []faultproxy.Fault{faultproxy.Refuse, faultproxy.TooManyRequests, faultproxy.InternalError, faultproxy.Unavailable, faultproxy.Hang} {
		t.Run(fault.String(), func(t *testing.T) {
			t.Parallel()
			n, d := startedNode(t)
			n.awaitWatches(3)
			n.proxy.SetFault(fault)
			pod := n.runApp("app")
			d.awaitHealth("/readyz", false)
			eventually(t, "retries", func() bool {
				return n.requests(func(r faultproxy.Request) bool { return r.Fault == fault }) >= 3
			})
			d.awaitHealth("/healthz", true)

			n.proxy.SetFault(faultproxy.None)
			n.awaitTruth(pod)
			d.expectOneFailureAndRecovery()
		})
	}
}

func TestOutageEndsWhenTheObjectsWatchIsTheLastToReturn(t *testing.T) {
	t.Parallel()
	n, d := quietNode(t)
	n.awaitWatches(3)
	release := n.holdRequests(func(r faultproxy.Request) bool {
		return r.Verb == faultproxy.Watch && r.Resource == "noderesourcetopologies"
	})
	n.proxy.SetFault(faultproxy.Refuse)
	d.awaitLog(failureLine)
	n.proxy.SetFault(faultproxy.None)
	d.awaitHealth("/readyz", true)
	if lines := d.Log.Lines(recoveryLine); len(lines) > 0 {
		t.Errorf("a watch is still down, yet the log has %s", lines)
	}
	release()
	d.expectOneFailureAndRecovery()
}

func TestStartsBeforeTheAPIServer(t *testing.T) {
	t.Parallel()
	for _, fault := range []faultproxy.Fault{faultproxy.Refuse, faultproxy.Hang} {
		t.Run(fault.String(), func(t *testing.T) {
			t.Parallel()
			n := newNode(t, setup{})
			pod := n.runApp("app")
			n.proxy.SetFault(fault)
			d := n.start()
			d.awaitLog(failureLine)
			n.proxy.SetFault(faultproxy.None)
			if first := n.awaitTruth(pod); first.Index != 0 {
				t.Errorf("the first object was %s", n.objects.Since(0)[0])
			}
			d.expectOneFailureAndRecovery()
		})
	}
}

func TestOnlyOneRequestKeepsAskingAFailingAPIServer(t *testing.T) {
	t.Parallel()
	n := newNode(t, setup{})
	n.proxy.SetFault(faultproxy.Unavailable)
	d := n.start()
	d.awaitLog(failureLine)
	isOther := func(r faultproxy.Request) bool { return r.Resource != "nodes" }
	before := n.requests(isOther)
	eventually(t, "twenty retries", func() bool { return len(n.proxy.Requests()) >= before+20 })
	// One request of each other mirror may have been under way.
	if others := n.requests(isOther) - before; others > 2 {
		t.Errorf("%d retries were for Pods or the object", others)
	}
}

func TestRetryAfterIsHonoured(t *testing.T) {
	t.Parallel()
	const seconds = 3
	n, _ := startedNode(t)
	n.awaitWatches(3)
	n.proxy.SetRetryAfter(seconds)
	n.proxy.SetFault(faultproxy.TooManyRequests)
	before := len(n.proxy.Requests())
	pod := n.runApp("app")
	eventually(t, "a retry", func() bool { return len(n.proxy.Requests()) >= before+2 })
	if requests := n.proxy.Requests()[before:]; requests[1].At.Sub(requests[0].At) < seconds*time.Second {
		t.Errorf("the retry came too soon: %+v", requests)
	}
	n.proxy.SetFault(faultproxy.None)
	n.awaitTruth(pod)
}

func TestRoleThatComesLateIsUsed(t *testing.T) {
	t.Parallel()
	n := newNode(t, setup{})
	job := n.runApp("job")
	must(t, n.Complete(bounded(t), job))
	n.proxy.Intercept(func(request faultproxy.Request, w http.ResponseWriter, _ *http.Request) bool {
		if request.Resource == "pods" {
			w.WriteHeader(http.StatusForbidden)
		}
		return request.Resource == "pods"
	})
	n.start()
	// Only the Pod objects show the finished pod.
	n.awaitTruth()
	n.proxy.Intercept(nil)
	n.awaitTruth(job)
}

func TestDroppedWatchesAreResumed(t *testing.T) {
	t.Parallel()
	n, _ := startedNode(t)
	n.awaitWatches(3)
	n.proxy.DropWatches()
	// Only the Pod watch can show the pod Running, and only the object's watch the deletion.
	pod := n.runApp("app")
	n.awaitTruth(pod)
	n.proxy.DropWatches()
	n.awaitTruthFrom(n.deleteObject(), pod)
}

func TestHealsWhenTheCRDIsInstalledAndReinstalled(t *testing.T) {
	t.Parallel()
	n := newNode(t, setup{plane: ownPlane(t)})
	must(t, n.plane.DeleteCRD(bounded(t)))
	d := n.start()
	if cause := d.awaitLog(failureLine); !strings.Contains(cause, "CRD") {
		t.Errorf("the cause does not name the CRD: %s", cause)
	}
	d.awaitHealth("/healthz", true)
	must(t, n.plane.InstallCRD(bounded(t)))
	first := n.awaitTruth()
	d.expectOneFailureAndRecovery()

	must(t, n.plane.DeleteCRD(bounded(t)))
	d.awaitHealth("/readyz", false)
	must(t, n.plane.InstallCRD(bounded(t)))
	if second := n.awaitTruthFrom(first.Index + 1); second.UID == first.UID {
		t.Errorf("the object survived its CRD: %s", second)
	}
	n.awaitTruthFrom(n.deleteObject())
}

func TestHealsAfterAFaultOfTheKubelet(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		faults simkubelet.Faults
		cause  string
	}{
		"List hangs":                 {simkubelet.Faults{List: simkubelet.Hang}, "List"},
		"List fails":                 {simkubelet.Faults{List: simkubelet.InternalError}, "simulated failure"},
		"rate limit":                 {simkubelet.Faults{List: simkubelet.RateLimited, Allocatable: simkubelet.RateLimited}, "rate limit"},
		"allocatable is not offered": {simkubelet.Faults{Allocatable: simkubelet.Unimplemented}, "GetAllocatableResources"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n, d := startedNode(t)
			n.Kubelet.SetFaults(test.faults)
			pod := n.runApp("app")
			// This makes the exporter ask for both replies.
			n.addNICs()
			if cause := d.awaitLog(failureLine); !strings.Contains(cause, test.cause) {
				t.Errorf("the cause lacks %q: %s", test.cause, cause)
			}
			d.awaitHealth("/readyz", false)
			d.awaitHealth("/healthz", true)
			n.await("the pod's fingerprint, for which the state files are enough", func(v nrtwatch.Version) bool { return v.Hashes(pod) })

			n.Kubelet.SetFaults(simkubelet.Faults{})
			n.awaitTruth(pod)
			d.expectOneFailureAndRecovery()
		})
	}
}

func TestStartsBeforeTheKubelet(t *testing.T) {
	t.Parallel()
	n := newNode(t, setup{})
	n.Kubelet.Stop()
	must(t, os.Remove(n.Kubelet.Socket))
	d := n.start()
	d.awaitLog(failureLine + ".*" + regexp.QuoteMeta(n.Kubelet.Socket))
	d.awaitHealth("/readyz", false)
	d.awaitHealth("/healthz", true)

	must(t, n.Kubelet.Start())
	n.awaitTruth()
	d.expectOneFailureAndRecovery()
}

func TestDeletedObjectIsRestored(t *testing.T) {
	t.Parallel()
	n, _ := startedNode(t)
	n.awaitTruthFrom(n.deleteObject())
}

func TestEditedObjectIsRestoredAndOthersMetadataSurvives(t *testing.T) {
	t.Parallel()
	n, _ := startedNode(t)
	restored := n.awaitTruthFrom(n.edit(`{"metadata":{"labels":{"team":"a"},"annotations":{"note":"b"}},"zones":[],"attributes":null}`))
	if restored.Labels["team"] != "a" || restored.Annotations["note"] != "b" {
		t.Errorf("labels %v and annotations %v lost another writer's", restored.Labels, restored.Annotations)
	}
}

func TestRivalExporterIsNotFoughtAtFullSpeed(t *testing.T) {
	t.Parallel()
	n, d := startedNode(t)
	// A few edits are undone at once. Thirty would be too, with no backoff.
	for round := 0; ; round++ {
		if round == 30 {
			t.Fatal("every overwrite was answered at once")
		}
		next := n.edit(`{"zones":[]}`)
		if n.awaitTruthFrom(next).SeenAt.Sub(n.objects.Since(next - 1)[0].SeenAt) > 2*time.Second && round >= 3 {
			break
		}
	}
	d.expectLoggedOnce(`level=WARN.*another exporter`)
}

func TestNextTouchIsHeardWhateverBefellTheFile(t *testing.T) {
	t.Parallel()
	for name, disturb := range map[string]func(t *testing.T, path string){
		"removed":      func(t *testing.T, path string) { must(t, os.Remove(path)) },
		"renamed over": func(t *testing.T, path string) { writeFile(t, path, "") },
		"written to":   func(t *testing.T, path string) { must(t, os.WriteFile(path, []byte("text"), 0o600)) },
		"directory recreated": func(t *testing.T, path string) {
			must(t, os.Rename(filepath.Dir(path), filepath.Dir(path)+".old"))
			must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n, _ := startedNode(t, "--max-events-per-second=20")
			disturb(t, n.NotifyFile)
			// The disturbance may itself pass for one touch, but not for three.
			for range 3 {
				n.touchAndAwait()
			}
		})
	}
}

func TestSIGTERMEndsAHungCall(t *testing.T) {
	t.Parallel()
	t.Run("kubelet", func(t *testing.T) {
		t.Parallel()
		n, d := startedNode(t)
		n.Kubelet.SetFaults(simkubelet.Faults{List: simkubelet.Hang})
		must(t, n.Touch())
		eventually(t, "a hung call", func() bool { return n.Kubelet.Calls().Hung > 0 })
		d.stop()
	})
	t.Run("API server", func(t *testing.T) {
		t.Parallel()
		n, d := startedNode(t)
		n.proxy.SetFault(faultproxy.Hang)
		must(t, n.Touch())
		eventually(t, "a hung write", func() bool { return n.writes() > 1 })
		d.stop()
	})
}
