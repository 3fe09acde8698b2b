//go:build e2e

package e2e

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/yaml"

	"github.com/resourcetopologyexporter/resource-topology-exporter/test/e2e/realnode"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/exporterproc"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/gateproc"
)

// The schedulers of a stream run on the host, as does its gate, so that they take none of the node's CPUs.

// startStreamScheduler returns the scheduler's name once it has placed a pod.
func startStreamScheduler(t *testing.T) (name string) {
	var gate *gateproc.Gate
	if *streamGate {
		var err error
		gate, err = gateproc.Start(deadline(t), node.ControlPlane, "topology-gate")
		must(t, err)
		t.Cleanup(func() {
			_, page, _ := gate.Request(deadline(t), http.MethodGet, "http://"+gate.HealthAddress+"/metrics", nil)
			t.Logf("The gate:\n%s", bytes.Join(regexp.MustCompile(`(?m)^topology_gate_(verdicts|wakes).* [1-9].*\n`).FindAll(page, -1), nil))
			gate.Kill()
			save(t, "gate.log", gate.Log.String())
		})
		must(t, gate.RegisterWebhook(deadline(t)))
	}
	switch {
	case kaiBinary != "":
		name = startKAI(t)
	case schedulerBinary != "":
		config, err := os.ReadFile("../../deploy/scheduler/config.yaml")
		must(t, err)
		name = topologyAware
		launchScheduler(t, schedulerBinary, string(config))
	case gate != nil:
		config, err := gate.SchedulerConfig(deadline(t))
		must(t, err)
		name = gateproc.SchedulerName
		launchScheduler(t, filepath.Join(*kubernetes, "kube-scheduler"), config)
	default:
		name = corev1.DefaultSchedulerName
	}
	first := streamPod{podKind: podKinds[0], id: "first"}.object(name)
	prepareForKAI(t, first)
	runPods(t, first)
	deletePods(t, first)
	return name
}

func launchScheduler(t *testing.T, binary, config string) {
	scheduler, err := gateproc.StartScheduler(t.Context(), node.ControlPlane, binary, config, 50)
	must(t, err)
	t.Cleanup(func() {
		scheduler.Kill()
		save(t, "scheduler.log", scheduler.Log.String())
	})
}

const (
	kaiName   = "kai-scheduler"
	kaiConfig = `
actions: allocate
tiers:
  - plugins: [{name: predicates}, {name: proportion}, {name: priority}, {name: nodeavailability}, {name: resourcetype},
      {name: nodeplacement}, {name: topology}, {name: numa}]
`
	kaiQueue = `---
apiVersion: scheduling.run.ai/v2
kind: Queue
metadata: {name: %s}
spec:
  parentQueue: %q
  resources:
    cpu: {quota: -1, limit: -1, overQuotaWeight: 1}
    gpu: {quota: -1, limit: -1, overQuotaWeight: 1}
    memory: {quota: -1, limit: -1, overQuotaWeight: 1}
`
)

var (
	kaiBinary    = os.Getenv("KAI")
	bindRequests = schema.GroupVersionResource{Group: "scheduling.run.ai", Version: "v1alpha2", Resource: "bindrequests"}
	podGroups    = schema.GroupVersionResource{Group: "scheduling.run.ai", Version: "v2alpha2", Resource: "podgroups"}
)

// startKAI runs KAI's scheduler. The test stands in for its binder and its pod grouper.
func startKAI(t *testing.T) (name string) {
	kubectl(t, "apply", "--server-side", "-f", os.Getenv("KAI_CRDS"))
	kubectl(t, "wait", "--for=condition=Established", "crd", "--all")
	kubectl(t, "create", "-f", save(t, "queues.yaml", fmt.Sprintf(kaiQueue+kaiQueue, "department", "", "team", "department")))
	scheduler, err := exporterproc.Start(t.Context(), kaiBinary, []string{
		"--scheduler-conf=" + save(t, "kai.yaml", kaiConfig), "--listen-address=127.0.0.1:0", "--plugin-server-port=0",
	}, []string{"KUBECONFIG=" + node.Kubeconfig})
	must(t, err)
	t.Cleanup(scheduler.Kill)

	requests := node.Dynamic.Resource(bindRequests).Namespace(workloadNamespace)
	go wait.UntilWithContext(t.Context(), func(ctx context.Context) {
		list, err := requests.List(ctx, metav1.ListOptions{})
		if err != nil {
			return
		}
		for _, request := range list.Items {
			pod, err := node.Pods(workloadNamespace).Get(ctx, request.GetName(), metav1.GetOptions{})
			if err == nil && pod.Spec.NodeName == "" {
				err = gateproc.Bind(ctx, node.Client, pod, realnode.Name)
			}
			// KAI schedules a pod anew once its request is gone. What fails here is tried again in the next round.
			if err != nil {
				_ = requests.Delete(ctx, request.GetName(), metav1.DeleteOptions{})
			}
		}
	}, 200*time.Millisecond)
	return kaiName
}

// prepareForKAI gives one of KAI's pods its group, and has it use up a grace period when it is deleted.
func prepareForKAI(t *testing.T, pod *corev1.Pod) {
	if pod.Spec.SchedulerName != kaiName {
		return
	}
	var group unstructured.Unstructured
	must(t, yaml.Unmarshal(fmt.Appendf(nil, `{apiVersion: scheduling.run.ai/v2alpha2, kind: PodGroup, metadata: {name: %s}, spec: {minMember: 1, queue: team}}`, pod.Name), &group))
	_, err := node.Dynamic.Resource(podGroups).Namespace(workloadNamespace).Create(deadline(t), &group, metav1.CreateOptions{})
	must(t, err)
	pod.Annotations = map[string]string{"pod-group-name": pod.Name}
	pod.Spec.TerminationGracePeriodSeconds = new(int64(3))
	if app := &pod.Spec.Containers[0]; app.Command == nil {
		app.Command = []string{"sleep", "86400"}
	}
}
