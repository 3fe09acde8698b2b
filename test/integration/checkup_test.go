package integration

import (
	"archive/tar"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/diagnose/checkup"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/diagnose/nodecheck"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/diagnose/survey"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/health"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/controlplane"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/nrtwatch"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/simkubelet"
)

func (n *node) awaitFindings(faults ...health.Fault) nrtwatch.Version {
	n.t.Helper()
	return n.await(fmt.Sprint("the findings ", faults), func(v nrtwatch.Version) bool {
		findings := health.DecodeStatus(v.Annotations[health.StatusAnnotation]).Findings
		return slices.EqualFunc(findings, faults, func(f health.Finding, fault health.Fault) bool { return f.Fault == fault })
	})
}

func TestExporterPublishesItsFindingsForTheClustersDoctor(t *testing.T) {
	t.Parallel()
	own := ownPlane(t)
	n := newNode(t, setup{plane: own})
	n.addNICs()
	relay := n.startRelay()
	d := n.start(metricsFlags("http", "--relay-dir="+n.relayDir(), "--sleep-interval=200ms")...)
	app := simkubelet.GuaranteedPod("app", "1", "1Gi")
	app.Spec.SchedulerName = "topology-gate"
	n.awaitTruth(n.run(app))
	expectText(t, nrt(t, own, 0, "doctor"), "1 node checked: 0 failures, 0 warnings")

	must(t, n.Kubelet.Configure(simkubelet.Config{TopologyPolicy: simkubelet.Restricted}))
	n.awaitFindings(health.WaitingConfig)
	n.Kubelet.KillPlugin(nic)
	relay.Kill()
	must(t, n.Kubelet.Forget(app))
	n.awaitFindings(health.DeadDevicePlugin, health.WaitingConfig, health.DeadRelay, health.PodsInDoubt)
	writes := n.writes()
	n.awaitLists(10)
	if n.writes() != writes {
		t.Errorf("%d writes for findings that did not change", n.writes()-writes)
	}

	expectText(t, nrt(t, own, 1, "doctor"), "fail: dead device plugin, on 1 node "+n.Name+" the device plugin of example.com/nic", "fail: dead relay",
		n.Name+"/app (lost)", "topologyManagerPolicy from single-numa-node to restricted; a restart is not known to be safe", "3 failures, 1 warning")
	var result checkup.Result
	must(t, json.Unmarshal([]byte(nrt(t, own, 1, "doctor", "-o", "json")), &result))
	if result.Healthy || len(result.Findings) != 4 || result.Findings[0].Remedy == "" {
		t.Errorf("%+v", result)
	}
	expectText(t, nrt(t, own, 0), n.Name+" single-numa-node container dead device plugin, ")
	n.expectFinding(nodecheck.Fail, "device plugins", "example.com/nic")
	d.awaitMetrics("the finding", func(page string) bool {
		return strings.Contains(page, `rte_finding{finding="deadDevicePlugin",node="`+n.Name+`",severity="failure"} 1`)
	})

	n.addNICs()
	n.startRelay()
	must(t, n.Unbind(bounded(t), app))
	must(t, n.Kubelet.Configure(simkubelet.Config{}))
	if v := n.awaitFindings(); v.Annotations[health.StatusAnnotation] != "" {
		t.Errorf("a healthy node's annotations are %v", v.Annotations)
	}
}

func TestNoAdviceRestsOnAnObjectThatCountsAFinishedPod(t *testing.T) {
	t.Parallel()
	own := ownPlane(t)
	var first *corev1.Pod
	n := publishedNode(t, own, simkubelet.Config{}, func(n *node) {
		first = n.runApp("first")
		n.runApp("second")
	})
	must(t, n.Complete(bounded(t), first))
	expectText(t, nrt(t, own, 0), "object is stale")
	answer := nrt(t, own, 1, "fit", "-f", deployment(t, "3"))
	if expectText(t, answer, "the object still counts "+n.Name+"/first, which has ended"); strings.Contains(answer, "instead of") {
		t.Error(answer)
	}
}

// create posts an object, given as YAML, and returns its UID.
func create(t *testing.T, plane *controlplane.ControlPlane, path, object string) types.UID {
	t.Helper()
	reply, err := plane.Core().Post().AbsPath(path).SetHeader("Content-Type", "application/yaml").SetHeader("Accept", "application/json").Body([]byte(object)).DoRaw(bounded(t))
	if err != nil {
		t.Fatalf("%v: %s", err, reply)
	}
	var created metav1.PartialObjectMetadata
	must(t, json.Unmarshal(reply, &created))
	return created.UID
}

func (n *node) reject(pod *corev1.Pod) {
	n.t.Helper()
	must(n.t, n.Bind(bounded(n.t), pod))
	pod.Status.Phase, pod.Status.Reason = corev1.PodFailed, "TopologyAffinityError"
	_, err := n.plane.Pods(n.Name).UpdateStatus(bounded(n.t), pod, metav1.UpdateOptions{})
	must(n.t, err)
}

func TestWhyTakesWorkloadsAndSelectors(t *testing.T) {
	t.Parallel()
	own := ownPlane(t)
	n := publishedNode(t, own, simkubelet.Config{}, (*node).fragment)
	const template = "template: {metadata: {labels: {app: web}}, spec: {restartPolicy: %s, containers: [{name: app, image: app}]}}"
	create(t, own, "/apis/apps/v1/namespaces/"+n.Name+"/deployments",
		"{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {selector: {matchLabels: {app: web}}, "+fmt.Sprintf(template, "Always")+"}}")
	cron := create(t, own, "/apis/batch/v1/namespaces/"+n.Name+"/cronjobs",
		"{apiVersion: batch/v1, kind: CronJob, metadata: {name: nightly}, spec: {schedule: '@daily', jobTemplate: {spec: {"+fmt.Sprintf(template, "Never")+"}}}}")
	job := create(t, own, "/apis/batch/v1/namespaces/"+n.Name+"/jobs", fmt.Sprintf(
		"{apiVersion: batch/v1, kind: Job, metadata: {name: nightly-1, ownerReferences: [{apiVersion: batch/v1, kind: CronJob, name: nightly, uid: %q}]}, spec: {%s}}",
		cron, fmt.Sprintf(template, "Never")))
	for i := range 100 {
		replica := simkubelet.GuaranteedPod(fmt.Sprint("web-abc-", i), "3", "1Gi")
		replica.Labels = map[string]string{"app": "web", "pod-template-hash": "abc"}
		replica.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "web-abc", UID: "set", Controller: new(true)}}
		n.reject(replica)
	}
	worker := simkubelet.GuaranteedPod("nightly-1-x", "3", "1Gi")
	worker.OwnerReferences = []metav1.OwnerReference{{APIVersion: "batch/v1", Kind: "Job", Name: "nightly-1", UID: job, Controller: new(true)}}
	n.reject(worker)

	for _, picks := range []string{"deploy/web", "Deployments.apps/web", "-lapp=web"} {
		expectText(t, nrt(t, own, 0, "why", "-n", n.Name, picks), "Deployment/web in "+n.Name+": 100 pods", "default-scheduler, knows nothing of zones", "1 node: no zone has room")
	}
	expectText(t, nrt(t, own, 0, "why", "-n", n.Name, "cj/nightly"), "Job/nightly-1 in "+n.Name+": 1 pod", "1 pod Pending or rejected")
	var digest survey.Digest
	must(t, json.Unmarshal([]byte(nrt(t, own, 0, "why", "-A", "-ojson")), &digest))
	if len(digest.Entries) != 2 || len(digest.Entries[0].Pods) != 100 || digest.Admitted != 2 {
		t.Errorf("%+v", digest)
	}
	expectText(t, nrt(t, own, 1, "why", "deploy/absent"), `deployments.apps "absent" not found`)
	expectText(t, nrt(t, own, 1, "why", "nowhere/absent"), `namespace nowhere: pods "absent" not found`)
	expectText(t, nrt(t, own, 2, "why"), "name a pod or a workload")
	expectText(t, nrt(t, own, 1, "doctor"), n.Name+"/Deployment/web default-scheduler placed 100 of its pods, and the kubelet rejected 100")
}

func TestRejectedPodsAreCountedOnce(t *testing.T) {
	t.Parallel()
	n := newNode(t, setup{})
	n.reject(simkubelet.BurstablePod("earlier"))
	d := n.start(metricsFlags("http")...)
	n.awaitTruth()
	n.reject(simkubelet.BurstablePod("later"))
	n.awaitTruth(n.runApp("app"))
	n.forceCycle()
	d.awaitMetrics("one rejection", func(page string) bool {
		return strings.Contains(page, `rte_pods_rejected_total{node="`+n.Name+`",reason="TopologyAffinityError"} 1`)
	})
}

func TestGatherHoldsNoSecretAndGoesOnPastASilentNode(t *testing.T) {
	t.Parallel()
	const secret = "hunter2"
	own := ownPlane(t)
	n := publishedNode(t, own, simkubelet.Config{}, (*node).fragment)
	namespace := "/api/v1/namespaces/" + n.Name
	create(t, own, namespace+"/configmaps", "{apiVersion: v1, kind: ConfigMap, metadata: {name: ours}, data: {config.yaml: 'sleepInterval: 7s'}}")
	create(t, own, namespace+"/configmaps", "{apiVersion: v1, kind: ConfigMap, metadata: {name: theirs}, data: {token: "+secret+"}}")
	create(t, own, namespace+"/secrets", "{apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {key: "+secret+"}}")
	for name, rest := range map[string]string{"related": "reason: FailedScheduling, message: no room", "other": "reason: Unhealthy, message: " + secret} {
		create(t, own, namespace+"/events", "{apiVersion: v1, kind: Event, metadata: {name: "+name+"}, involvedObject: {kind: Pod, name: first, namespace: "+n.Name+"}, "+rest+"}")
	}
	create(t, own, namespace+"/pods", strings.ReplaceAll(`{apiVersion: v1, kind: Pod, metadata: {name: exporter, annotations: {last-applied: SECRET}}, spec: {nodeName: `+n.Name+`,
		volumes: [{name: a, configMap: {name: ours}}, {name: b, configMap: {name: theirs}}, {name: c, secret: {secretName: key}}], containers: [
		{name: exporter, image: x, command: [/bin/resource-topology-exporter], env: [{name: HTTPS_PROXY, value: SECRET}], volumeMounts: [{name: a, mountPath: /a}, {name: c, mountPath: /c}]},
		{name: sidecar, image: x, args: [--token=SECRET], volumeMounts: [{name: b, mountPath: /b}]}]}}`, "SECRET", secret))

	file := filepath.Join(t.TempDir(), "ticket.tar.gz")
	expectText(t, nrt(t, own, 0, "gather", n.Name, "-o", file), "added findings.json", "missing nodes/"+n.Name+"/snapshot.json", "Wrote "+file)
	compressed, err := os.Open(file)
	must(t, err)
	defer compressed.Close()
	plain, err := gzip.NewReader(compressed)
	must(t, err)
	var all strings.Builder
	for files := tar.NewReader(plain); ; {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		must(t, err)
		content, err := io.ReadAll(files)
		must(t, err)
		fmt.Fprintln(&all, header.Name, string(content))
	}
	expectText(t, all.String(), "versions.json", `"apiServer": "v1.`, "NodeResourceTopologyList", "exporterIsNotReady", "no room", "sleepInterval: 7s", "HTTPS_PROXY", "missing.txt")
	if strings.Contains(all.String(), secret) {
		t.Errorf("the archive holds a secret:\n%s", &all)
	}
}
