package integration

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/controlplane"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/exporterproc"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/simkubelet"
)

// createFromYAML stores an object of any kind.
func createFromYAML(t *testing.T, own *controlplane.ControlPlane, path, object string) {
	t.Helper()
	body, err := yaml.YAMLToJSON([]byte(object))
	must(t, err)
	must(t, own.Core().Post().AbsPath(path).SetHeader("Content-Type", "application/json").Body(body).Do(bounded(t)).Error())
}

// awaitFit repeats fit until its answer has a text, since the API server's admission plugins learn of objects by a watch.
func awaitFit(t *testing.T, own *controlplane.ControlPlane, wantStatus int, text string, args ...string) {
	t.Helper()
	deadline := bounded(t)
	for output := ""; ; {
		run, err := exporterproc.Start(t.Context(), plugin, append([]string{"fit"}, args...),
			[]string{"KUBECONFIG=" + own.Kubeconfig, "GORACE=atexit_sleep_ms=0"})
		must(t, err)
		status, err := run.Wait(deadline)
		if err != nil {
			t.Fatalf("%s never gave %d and %q: %v\n%s", args, wantStatus, text, err, output)
		}
		output = run.Stdout.String() + run.Log.String()
		if status == wantStatus && strings.Contains(output, text) {
			return
		}
	}
}

// injectSidecars registers a webhook that adds a container of five CPUs to each pod with the label mesh.
func injectSidecars(t *testing.T, own *controlplane.ControlPlane) {
	const patch = `[{"op":"add","path":"/spec/containers/-","value":{"name":"proxy","image":"proxy",` +
		`"resources":{"limits":{"cpu":"5","memory":"1Gi"}}}}]`
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		review.Response = &admissionv1.AdmissionResponse{
			UID: review.Request.UID, Allowed: true, Patch: []byte(patch), PatchType: new(admissionv1.PatchTypeJSONPatch),
		}
		_ = json.NewEncoder(w).Encode(review)
	}))
	t.Cleanup(server.Close)
	bundle, err := json.Marshal(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	must(t, err)
	createFromYAML(t, own, "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations", fmt.Sprintf(`
metadata: {name: mesh}
webhooks:
- name: mesh.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {url: %q, caBundle: %s}
  objectSelector: {matchLabels: {mesh: "on"}}
  rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]`, server.URL, bundle))
}

// The node's zones have three and four CPUs, and its allocatable has seven.
func TestFitJudgesThePodThatTheAPIServerWouldCreate(t *testing.T) {
	t.Parallel()
	own := ownPlane(t)
	n := publishedNode(t, own, simkubelet.Config{}, func(n *node) {
		must(t, n.SetAllocatable(bounded(t), simkubelet.Limits{"cpu": "7", "memory": "16Gi", "pods": "110"}))
	})
	args := func(manifest string, more ...string) []string {
		return append([]string{"-n", n.Name, "-f", writeFile(t, filepath.Join(t.TempDir(), "web.yaml"), manifest)}, more...)
	}
	ask := func(wantStatus int, manifest string, more ...string) string {
		t.Helper()
		return nrt(t, own, wantStatus, append([]string{"fit"}, args(manifest, more...)...)...)
	}
	const small = "containers: [{name: app, resources: {limits: {cpu: 2, memory: 1Gi}}}]"
	const withoutMemory = "spec: {containers: [{name: app, resources: {limits: {cpu: 5}}}]}"

	expectText(t, ask(0, withoutMemory), "It is Burstable")
	createFromYAML(t, own, "/api/v1/namespaces/"+n.Name+"/limitranges",
		"{metadata: {name: defaults}, spec: {limits: [{type: Container, default: {memory: 1Gi}}]}}")
	awaitFit(t, own, 1, "no zone has room", args(withoutMemory)...)

	sandboxed := "spec: {runtimeClassName: vm, " + small + "}"
	expectText(t, ask(1, sandboxed), "may or may not fit", "refused a dry run")
	createFromYAML(t, own, "/apis/node.k8s.io/v1/runtimeclasses", "{metadata: {name: vm}, handler: vm, overhead: {podFixed: {cpu: 6}}}")
	awaitFit(t, own, 1, "the node lacks 1 CPU", args(sandboxed)...)

	injectSidecars(t, own)
	awaitFit(t, own, 1, "asks for 7 CPUs", args("{metadata: {labels: {mesh: 'on'}}, spec: {"+small+"}}")...)

	// This API server is of 1.34, which takes an empty spec.resources for that of a BestEffort pod.
	expectText(t, ask(0, "spec: {resources: {}, containers: [{name: app, resources: {limits: {cpu: 5, memory: 1Gi}}}]}"), "It is BestEffort")

	// Nothing that this file names is in the cluster yet, and its volume comes from the controller.
	expectText(t, ask(0, `
{kind: ServiceAccount, metadata: {name: db}}
---
{kind: RuntimeClass, metadata: {name: light}, overhead: {podFixed: {cpu: 1}}}
---
kind: StatefulSet
metadata: {name: db}
spec:
  template:
    spec:
      serviceAccountName: db
      runtimeClassName: light
      containers: [{name: app, volumeMounts: [{name: data, mountPath: /data}], resources: {limits: {cpu: 2}}}]`),
		"Pod db fits", "It is Guaranteed, and asks for 3 CPUs")
	expectText(t, ask(0, "{metadata: {namespace: later}, spec: {"+small+"}}"), "the namespace later does not exist")

	createFromYAML(t, own, "/apis/rbac.authorization.k8s.io/v1/clusterroles", `
metadata: {name: reader}
rules: [{apiGroups: ["", topology.node.k8s.io], resources: [nodes, pods, noderesourcetopologies], verbs: [get, list, watch]}]`)
	createFromYAML(t, own, "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", `
{metadata: {name: reader}, roleRef: {kind: ClusterRole, name: reader}, subjects: [{kind: User, name: reader}]}`)
	awaitFit(t, own, 0, "leaves out the defaults of the namespace's LimitRanges, and what webhooks add", args(withoutMemory, "--as=reader")...)
	expectText(t, ask(1, sandboxed, "--as=reader"), "you may not create pods", "the overhead of the RuntimeClass vm")
	createFromYAML(t, own, "/apis/rbac.authorization.k8s.io/v1/clusterroles", `
{metadata: {name: defaults}, rules: [{apiGroups: ["", node.k8s.io], resources: [limitranges, runtimeclasses], verbs: [get, list]}]}`)
	createFromYAML(t, own, "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", `
{metadata: {name: defaults}, roleRef: {kind: ClusterRole, name: defaults}, subjects: [{kind: User, name: reader}]}`)
	awaitFit(t, own, 1, "no zone has room", args(withoutMemory, "--as=reader")...)
	expectText(t, ask(1, sandboxed, "--as=reader"), "the node lacks 1 CPU")

	stored, err := own.Pods(n.Name).List(bounded(t), metav1.ListOptions{})
	must(t, err)
	if len(stored.Items) > 0 {
		t.Errorf("a dry run stored %s", stored.Items[0].Name)
	}
}

func TestFitAcceptsARunningDeploymentOnAFullCluster(t *testing.T) {
	t.Parallel()
	own := ownPlane(t)
	n := publishedNode(t, own, simkubelet.Config{}, func(n *node) {
		for _, suffix := range []string{"b", "c", "d"} {
			n.runApp("web-7d9f8c6b5-x2x9" + suffix)
		}
	})
	expectText(t, nrt(t, own, 0, "fit", "--all-replicas", "-f", replicated(t, n.Name, "replicas: 3")), "Pod "+n.Name+"/web fits", "3 of 3 fit")
	expectText(t, nrt(t, own, 1, "fit", "-f", replicated(t, n.Name, "replicas: 4")), "3 of 4 fit")
}
