package kube

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/testfiles"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/controlplane"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/faultproxy"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/simkubelet"
)

var (
	plane *controlplane.ControlPlane
	names atomic.Int64
	must  = testfiles.Must
)

func TestMain(m *testing.M) {
	var err error
	if plane, err = controlplane.Start(context.Background(), controlplane.Options{}); err == nil {
		m.Run()
		err = plane.Stop()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// rig is a client behind its own proxy. name is both its namespace and its node.
type rig struct {
	*Client
	t     *testing.T
	name  string
	proxy *faultproxy.Proxy
	pods  *Mirror[node.Pod]
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	r := &rig{t: t, name: fmt.Sprint("test-", names.Add(1))}
	must(t, plane.CreateNamespace(t.Context(), r.name))
	t.Cleanup(func() { must(t, plane.DeleteNamespace(context.WithoutCancel(t.Context()), r.name)) })
	var err error
	r.proxy, err = faultproxy.Start(t.Context(), plane.Config)
	must(t, err)
	t.Cleanup(func() { must(t, r.proxy.Close()) })
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	must(t, controlplane.WriteKubeconfig(kubeconfig, r.proxy.Config))
	r.Client, err = Connect(kubeconfig, "")
	must(t, err)
	r.pods = r.View(r.name).Pods
	return r
}

func (r *rig) run() { go r.pods.Run(r.t.Context(), func() {}) }

func (r *rig) createPod(name string) *corev1.Pod {
	pod := simkubelet.BurstablePod(name)
	pod.Namespace, pod.UID, pod.Spec.NodeName = r.name, "", r.name
	created, err := plane.Pods(r.name).Create(r.t.Context(), pod, metav1.CreateOptions{})
	must(r.t, err)
	return created
}

func (r *rig) eventually(what string, holds func() bool) {
	r.t.Helper()
	if err := wait.PollUntilContextTimeout(r.t.Context(), 10*time.Millisecond, 2*time.Minute, true,
		func(context.Context) (bool, error) { return holds(), nil }); err != nil {
		r.t.Fatalf("waiting for %s: %v; the mirror is %+v after %+v", what, err, r.pods.State(), r.proxy.Requests())
	}
}

func (r *rig) await(status Status, pods int) {
	r.t.Helper()
	r.eventually(fmt.Sprintf("status %d with %d pods", status, pods), func() bool {
		s := r.pods.State()
		return s.Status == status && len(s.Items) == pods
	})
}

func (r *rig) requests(verb faultproxy.Verb) []faultproxy.Request {
	return slices.DeleteFunc(r.proxy.Requests(), func(request faultproxy.Request) bool { return request.Verb != verb })
}

// rewrite changes a parameter of the next request with a verb, on its way to the real server.
func (r *rig) rewrite(verb faultproxy.Verb, parameter, value string) {
	var done atomic.Bool
	r.proxy.Intercept(func(request faultproxy.Request, _ http.ResponseWriter, sent *http.Request) bool {
		if query := sent.URL.Query(); request.Verb == verb && !done.Swap(true) {
			query.Set(parameter, value)
			sent.URL.RawQuery = query.Encode()
		}
		return false
	})
}

func versionOf(t *testing.T, text string) int {
	version, err := strconv.Atoi(text)
	must(t, err)
	return version
}

func TestExpiredVersionIsFollowedByAListThatIsNotOlder(t *testing.T) {
	// A restart makes the server forget the early versions. It comes before newRig lets other tests run.
	plane.KillAPIServer()
	must(t, plane.StartAPIServer(t.Context()))
	r := newRig(t)
	first := r.createPod("first")
	r.eventually("the server's cache", func() bool {
		cached, err := plane.Pods(r.name).List(t.Context(), metav1.ListOptions{ResourceVersion: "0"})
		return err == nil && len(cached.Items) == 1
	})
	before := len(r.requests(faultproxy.List))
	r.rewrite(faultproxy.Watch, "resourceVersion", "1")
	r.run()
	r.eventually("a second list", func() bool { return len(r.requests(faultproxy.List)) >= before+2 })
	r.createPod("second")
	r.await(Current, 2)
	if query := r.requests(faultproxy.List)[before+1].Query; versionOf(t, query.Get("resourceVersion")) < versionOf(t,
		first.ResourceVersion) || query.Get("resourceVersionMatch") != "NotOlderThan" {
		t.Errorf("the second list could go back in time: %v", query)
	}
}

func TestVersionThatTheServerNeverReachesIsGivenUp(t *testing.T) {
	r := newRig(t)
	r.createPod("first")
	r.rewrite(faultproxy.List, "resourceVersion", "999999999")
	r.run()
	r.await(Current, 1)
	if lists := r.requests(faultproxy.List); len(lists) < 2 {
		t.Errorf("lists: %+v", lists)
	}
}

func TestWatchThatEndsGoesOnFromItsBookmarkWithNoList(t *testing.T) {
	r := newRig(t)
	// The server sends a bookmark two seconds before a watch's time is up.
	r.rewrite(faultproxy.Watch, "timeoutSeconds", "8")
	r.run()
	r.await(Current, 0)
	elsewhere := simkubelet.BurstablePod("elsewhere")
	elsewhere.Namespace, elsewhere.UID = r.name, ""
	elsewhere, err := plane.Pods(r.name).Create(t.Context(), elsewhere, metav1.CreateOptions{})
	must(t, err)

	r.eventually("a second watch", func() bool { return len(r.requests(faultproxy.Watch)) == 2 })
	r.createPod("here")
	r.await(Current, 1)
	if from := r.requests(faultproxy.Watch)[1].Query.Get("resourceVersion"); versionOf(t, from) < versionOf(t, elsewhere.ResourceVersion) ||
		len(r.requests(faultproxy.List)) != 1 {
		t.Errorf("the watch went on from %s, after %+v", from, r.proxy.Requests())
	}
}

func TestCutWatchMakesTheObjectsStaleAndKeepsThem(t *testing.T) {
	r := newRig(t)
	r.createPod("first")
	r.run()
	r.await(Current, 1)
	r.proxy.SetFault(faultproxy.Unavailable)
	r.proxy.DropWatches()
	r.await(Failing, 1)
	r.createPod("second")
	r.proxy.SetFault(faultproxy.None)
	r.await(Current, 2)
}

func TestRefusalIsAStateUntilTheRoleComes(t *testing.T) {
	r := newRig(t)
	r.createPod("first")
	r.proxy.Intercept(func(_ faultproxy.Request, _ http.ResponseWriter, sent *http.Request) bool {
		sent.Header.Set("Impersonate-User", "nobody")
		return false
	})
	r.run()
	if r.await(Forbidden, 0); !apierrors.IsForbidden(r.pods.State().Err) || r.pods.State().IsReadable() {
		t.Errorf("%+v", r.pods.State())
	}
	r.proxy.Intercept(nil)
	r.await(Current, 1)
}

func TestNoRequestOfAnyKindIsSentWithinRetryAfter(t *testing.T) {
	r := newRig(t)
	r.proxy.SetRetryAfter(300)
	r.proxy.SetFault(faultproxy.TooManyRequests)
	_, countErr := r.CountTopologies(t.Context())
	r.proxy.SetFault(faultproxy.None)
	_, patchErr := r.Annotate(t.Context(), node.PodName{Namespace: r.name, Name: "app"}, "uid", node.Annotations{})
	for _, err := range []error{countErr, patchErr, r.pods.Fetch(t.Context()).Err} {
		if !apierrors.IsTooManyRequests(err) {
			t.Errorf("got %v, want 429", err)
		}
	}
	if requests := r.proxy.Requests(); len(requests) != 1 {
		t.Errorf("requests: %+v", requests)
	}
}

func TestUnansweredRequestRevivesTheWatchesOnAHalfOpenConnection(t *testing.T) {
	r := newRig(t)
	r.run()
	r.await(Current, 0)
	r.proxy.SilenceConnections()
	r.createPod("unseen")
	if _, err := r.CountTopologies(t.Context()); err == nil {
		t.Fatal("the connection still works")
	}
	// HTTP/2's own ping would take 45 s, and must not be what ends this wait.
	if _, err := r.CountTopologies(t.Context()); err != nil {
		t.Errorf("the next request went down the same connection: %v", err)
	}
	r.await(Current, 1)
}

func TestPatchThatHangsLeavesTheWatchesAlone(t *testing.T) {
	r := newRig(t)
	pod := r.createPod("app")
	r.run()
	r.await(Current, 1)
	r.proxy.Intercept(func(_ faultproxy.Request, _ http.ResponseWriter, sent *http.Request) bool {
		if sent.Method == http.MethodPatch {
			<-sent.Context().Done()
		}
		return sent.Method == http.MethodPatch
	})
	_, err := r.Annotate(t.Context(), node.PodName{Namespace: r.name, Name: "app"}, pod.UID, node.Annotations{Placement: "[]"})
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("the patch gives %v", err)
	}
	r.createPod("later")
	r.await(Current, 2)
	if watches := r.requests(faultproxy.Watch); len(watches) != 1 {
		t.Errorf("watches: %+v", watches)
	}
}

func TestWatchThatEndsBeforeItsReplyIsAFailure(t *testing.T) {
	r := newRig(t)
	client := r.Interface.(*rest.RESTClient).Client
	client.Transport = endsWatches{client.Transport}
	r.run()
	r.await(Failing, 0)
	testfiles.Refused(t, r.pods.State().Err, "before the reply began")
}

// endsWatches is a load balancer that waits for a backend, gives up, and closes the connection.
type endsWatches struct{ http.RoundTripper }

func (e endsWatches) RoundTrip(request *http.Request) (*http.Response, error) {
	if !request.URL.Query().Has("watch") {
		return e.RoundTripper.RoundTrip(request)
	}
	<-time.After(steadyAfter)
	return nil, io.EOF
}

func TestFetchAsksForTheObjectsAsTheyAreNow(t *testing.T) {
	r := newRig(t)
	r.createPod("app")
	state := r.pods.Fetch(t.Context())
	if query := r.requests(faultproxy.List)[0].Query; len(state.Items) != 1 || query.Has("resourceVersion") {
		t.Errorf("%v gives %+v", query, state)
	}
}

func TestListThatIsCutShortIsAnError(t *testing.T) {
	r := newRig(t)
	r.createPod("a")
	r.createPod("b")
	body, err := plane.Core().Get().Namespace(r.name).Resource("pods").SetHeader("Accept", "application/json").DoRaw(t.Context())
	must(t, err)
	for _, length := range []int{len(body) / 3, len(body) * 2 / 3, len(body) - 10} {
		r.proxy.Intercept(func(_ faultproxy.Request, w http.ResponseWriter, _ *http.Request) bool {
			_, _ = w.Write(body[:length])
			return true
		})
		if state := r.pods.Fetch(t.Context()); state.Status != Failing {
			t.Errorf("%d of %d bytes give %+v", length, len(body), state)
		}
	}
}
