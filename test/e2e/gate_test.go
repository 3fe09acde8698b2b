//go:build e2e

package e2e

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/resourcetopologyexporter/resource-topology-exporter/hack/ociimage"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/e2e/realnode"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/exporterproc"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/gateproc"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/process"
)

const (
	gateName = product + "-gate"
	// stockSchedulerImage holds the kube-scheduler of the node's version.
	stockSchedulerImage = "localhost/kube-scheduler:test"
	noZoneHasRoom       = "topology gate: no zone has room"
)

var libraryPath = regexp.MustCompile(`(/\S+) \(0x`)

// writeStockSchedulerImage adds the libraries that the program loads, since not every build of it is static.
func writeStockSchedulerImage(file string) error {
	program := filepath.Join(*kubernetes, "kube-scheduler")
	files := []ociimage.File{{Path: "bin/kube-scheduler", Source: program, Mode: 0o755}}
	libraries, _ := exec.CommandContext(context.Background(), "ldd", program).Output()
	paths := sets.New("/lib64/ld-linux-x86-64.so.2")
	for _, match := range libraryPath.FindAllStringSubmatch(string(libraries), -1) {
		paths.Insert(match[1])
	}
	for _, path := range sets.List(paths) {
		files = append(files, ociimage.File{Path: strings.TrimPrefix(filepath.Clean(path), "/"), Source: path, Mode: 0o755})
	}
	image, err := ociimage.Build(v1.Config{Env: []string{"PATH=/bin"}}, ociimage.Variant{Arch: "amd64", Files: files})
	if err != nil {
		return err
	}
	return ociimage.WriteTar(file, stockSchedulerImage, image)
}

// nameStockScheduler gives the guest that image under the name which the chart works out.
func nameStockScheduler(t *testing.T) {
	object, err := node.Nodes().Get(deadline(t), realnode.Name, metav1.GetOptions{})
	must(t, err)
	nameImage(t, stockSchedulerImage, "registry.k8s.io/kube-scheduler:"+regexp.MustCompile(`v[\d.]+`).FindString(object.Status.NodeInfo.KubeletVersion))
}

// connectWebhook stands in for the pod network, which the API server on the host does not reach. The calls go through
// a port-forward to the chart's Service, and the chart's CA must vouch for that Service's name.
func connectWebhook(t *testing.T) {
	const kind = "validatingwebhookconfiguration"
	var output exporterproc.Output
	forward := exec.CommandContext(t.Context(), "kubectl", "port-forward", "--kubeconfig", node.Kubeconfig, "--cache-dir", node.Dir,
		"--namespace", namespace, "--address=127.0.0.1", "service/"+gateName, ":443")
	forward.Stdout = &output
	_, err := process.Start(forward)
	must(t, err)
	poll(t, func() bool { return len(output.Lines("Forwarding from")) > 0 })
	bundle, err := base64.StdEncoding.DecodeString(kubectl(t, "get", kind, gateName, "-o", "jsonpath={.webhooks[0].clientConfig.caBundle}"))
	must(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(bundle)

	var answers atomic.Int64
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "https", Host: strings.Fields(output.String())[2]})
	proxy.Transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, ServerName: gateName + "." + namespace + ".svc"}, MaxIdleConnsPerHost: 10}
	proxy.ModifyResponse = func(*http.Response) error {
		answers.Add(1)
		return nil
	}
	front := httptest.NewTLSServer(proxy)
	t.Cleanup(front.Close)
	ownBundle := base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw}))
	setClientConfig := func(value string) {
		kubectl(t, "patch", kind, gateName, "--type=json", "-p", `[{"op": "replace", "path": "/webhooks/0/clientConfig", "value": `+value+`}]`)
	}
	original := kubectl(t, "get", kind, gateName, "-o", "jsonpath={.webhooks[0].clientConfig}")
	t.Cleanup(func() { setClientConfig(original) })
	setClientConfig(fmt.Sprintf(`{"url": "%s/validate", "caBundle": %q}`, front.URL, ownBundle))
	absent := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: workloadNamespace, Name: "absent"}}
	poll(t, func() bool {
		return gateproc.Bind(deadline(t), node.Client, absent, realnode.Name) != nil && answers.Load() > 0
	})
}

func poll(t *testing.T, holds func() bool) {
	t.Helper()
	must(t, wait.PollUntilContextCancel(deadline(t), 100*time.Millisecond, true, func(context.Context) (bool, error) { return holds(), nil }))
}

// testGate needs the chart with its gate, on a node whose zones have all their 3 and 4 CPUs.
func testGate(t *testing.T) {
	connectWebhook(t)
	// This leaves 2 CPUs in each zone.
	blocker := newPod("blocker", "cpu=2", "memory=64Mi")
	runPods(t, newPod("small", "cpu=1", "memory=64Mi"))
	runPods(t, newPod("placeholder", "cpu=2", "memory=64Mi"))
	runPods(t, blocker)
	deletePods(t, newPod("placeholder"))
	expectFreeCPUs(t, 2, 2)

	template := newPod("", "cpu=3", "memory=64Mi").Spec
	template.RestartPolicy = corev1.RestartPolicyAlways
	deployment := appsv1.Deployment{TypeMeta: metav1.TypeMeta{APIVersion: "apps/v1", Kind: "Deployment"}, ObjectMeta: metav1.ObjectMeta{Name: "large"}}
	deployment.Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"app": "large"}}
	deployment.Spec.Template = corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: deployment.Spec.Selector.MatchLabels}, Spec: template}
	remove := func() { kubectl(t, "delete", "deployment", "large", "--cascade=foreground", "--ignore-not-found") }
	t.Cleanup(remove)
	// refused returns the Deployment's pod once its events have the gate's reason. There must never have been another.
	refused := func(scheduler string) string {
		deployment.Spec.Template.Spec.SchedulerName = scheduler
		manifest, err := json.Marshal(deployment)
		must(t, err)
		kubectl(t, "create", "-f", save(t, "deployment.json", string(manifest)))
		var pods *corev1.PodList
		poll(t, func() bool {
			_, events, _ := strings.Cut(kubectl(t, "describe", "pods", "-l", "app=large"), "\nEvents:")
			pods, err = node.Pods(workloadNamespace).List(deadline(t), metav1.ListOptions{LabelSelector: "app=large"})
			must(t, err)
			if len(pods.Items) > 1 || len(pods.Items) == 1 && pods.Items[0].Spec.NodeName != "" {
				t.Fatalf("under %s a pod was bound:\n%s", scheduler, kubectl(t, "get", "pods", "-o", "wide"))
			}
			return strings.Contains(events, noZoneHasRoom)
		})
		return pods.Items[0].Name
	}

	name := refused(corev1.DefaultSchedulerName)
	expectText(t, kubectl(t, "describe", "pod", name), "node-0 lacks 1 CPU; node-1 lacks 1 CPU", "schedulerName: "+gateproc.SchedulerName)
	expectText(t, kubectl(t, "nrt", "why", name), "(priority 0)")
	remove()

	name = refused(gateproc.SchedulerName)
	objects, versions := followTopology(t), follow[*corev1.Pod](t, node.Pods(workloadNamespace), name)
	objects.next()
	must(t, node.Pods(workloadNamespace).Delete(deadline(t), blocker.Name, metav1.DeleteOptions{}))
	objects.until("room in zone 1", func(object *topology) bool { return publishedAmounts(object)[in(1, "cpu")].Available >= 3 })
	roomAt := time.Now()
	versions.until("its binding", func(pod *corev1.Pod) bool { return pod.Spec.NodeName != "" })
	boundAfter := time.Since(roomAt)
	started := versions.until("its start", func(pod *corev1.Pod) bool { return pod.Status.Phase != corev1.PodPending })
	t.Logf("after the object showed room, the pod was bound in %s and %s in %s", boundAfter, started.Status.Phase, time.Since(roomAt))
	if started.Status.Phase != corev1.PodRunning {
		t.Errorf("the pod is %s: %s", started.Status.Phase, started.Status.Message)
	}
	// The aim is 2 s. This bound leaves room for a busy host, and still tells a wake from the scheduler's own retry.
	if boundAfter > 20*time.Second {
		t.Error("the pod was not woken")
	}
}
