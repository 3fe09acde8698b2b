package integration

import (
	"encoding/json"
	"maps"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/diagnose/survey"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/placement"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/controlplane"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/exporterproc"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/internal/nrtwatch"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/simkubelet"
)

// nrt runs the kubectl plugin, and returns both of its outputs.
func nrt(t *testing.T, cluster *controlplane.ControlPlane, wantStatus int, args ...string) string {
	t.Helper()
	run, err := exporterproc.Start(t.Context(), plugin, args, []string{"KUBECONFIG=" + cluster.Kubeconfig, "GORACE=atexit_sleep_ms=0"})
	must(t, err)
	status, err := run.Wait(bounded(t))
	output := run.Stdout.String() + run.Log.String()
	if err != nil || status != wantStatus {
		t.Fatalf("%s: exit status %d, want %d (%v)\n%s", args, status, wantStatus, err, output)
	}
	return output
}

// publishedNode returns an untainted node on which prepare has run, and whose exporter has published that and gone.
func publishedNode(t *testing.T, own *controlplane.ControlPlane, config simkubelet.Config, prepare func(*node)) *node {
	n := newNode(t, setup{plane: own, Options: simkubelet.Options{Config: config}})
	_, err := own.Nodes().Patch(bounded(t), n.Name, types.MergePatchType, []byte(`{"spec":{"taints":null}}`), metav1.PatchOptions{})
	must(t, err)
	if prepare != nil {
		prepare(n)
		if run, status := runToExit(t, n.flags("--oneshot")); status != 0 {
			t.Fatal(&run.Log)
		}
		n.await("the object", func(nrtwatch.Version) bool { return true })
	}
	return n
}

func TestWhyGroupsNodesByCause(t *testing.T) {
	t.Parallel()
	own, usual, empty := ownPlane(t), simkubelet.Config{}, func(*node) {}
	roomy, fragmented := publishedNode(t, own, usual, empty), publishedNode(t, own, usual, (*node).fragment)
	restricted := publishedNode(t, own, simkubelet.Config{TopologyPolicy: simkubelet.Restricted}, (*node).fragment)
	cores := publishedNode(t, own, simkubelet.Config{FullPCPUsOnly: true}, empty)
	behind, replaced := publishedNode(t, own, usual, empty), publishedNode(t, own, usual, empty)
	bare, tainted := publishedNode(t, own, usual, nil), newNode(t, setup{plane: own})
	behind.runApp("unseen")
	replaced.edit(`{"metadata":{"ownerReferences":[{"apiVersion":"v1","kind":"Node","name":"` + replaced.Name + `","uid":"earlier"}]}}`)

	pods := own.Pods(roomy.Name)
	pending := simkubelet.GuaranteedPod("pending", "3", "1Gi")
	pending.Namespace, pending.UID = roomy.Name, ""
	_, err := pods.Create(bounded(t), pending, metav1.CreateOptions{})
	must(t, err)
	var result survey.Survey
	must(t, json.Unmarshal([]byte(nrt(t, own, 0, "why", "pending", "-n", roomy.Name, "-ojson")), &result))
	causes := map[string]placement.Cause{}
	for _, group := range result.Groups {
		for _, n := range group.Nodes {
			causes[n.Name] = group.Cause
		}
	}
	if want := map[string]placement.Cause{
		roomy.Name: placement.Fits, fragmented.Name: placement.NoZone, restricted.Name: placement.NoZone, cores.Name: placement.NoWholeCores,
		behind.Name: survey.Mismatch, replaced.Name: survey.Stale, bare.Name: placement.ObjectMissing, tainted.Name: survey.RuledOut,
	}; !maps.Equal(causes, want) {
		t.Errorf("got  %v\nwant %v", causes, want)
	}
	expectText(t, nrt(t, own, 0, "why", roomy.Name+"/pending"), "is Pending", "2 nodes: no zone has room", "node-0 lacks 2 CPUs; node-1 lacks 1 CPU",
		"it would fit with cpu 2 instead of 3", "fingerprint lacks "+behind.Name+"/unseen",
		"On "+restricted.Name+" the scheduler would send the pod there, and the kubelet would reject it", "What the objects cannot tell")

	nrt(t, own, 0, "fit", "-f", deployment(t, "4"))
	expectText(t, nrt(t, own, 1, "fit", "-f", deployment(t, "5")), "is not known to fit on any node")
	burstable := writeFile(t, roomy.Dir+"/burstable.json", `{"kind": "Pod", "spec": {"containers": [{"name": "app", "resources": {"requests": {"cpu": 1}}}]}}`)
	expectText(t, nrt(t, own, 0, "fit", "-f", burstable), "the pod is not Guaranteed, so nothing is aligned")

	rejected := simkubelet.GuaranteedPod("rejected", "3", "1Gi")
	must(t, fragmented.Bind(bounded(t), rejected))
	rejected.Status.Phase, rejected.Status.Reason = corev1.PodFailed, "TopologyAffinityError"
	_, err = own.Pods(fragmented.Name).UpdateStatus(bounded(t), rejected, metav1.UpdateOptions{})
	must(t, err)
	expectText(t, nrt(t, own, 0, "why", fragmented.Name+"/rejected"), "was rejected by the kubelet of "+fragmented.Name+": TopologyAffinityError")
	expectText(t, nrt(t, own, 0, "why", fragmented.Name+"/first"), "was admitted on "+fragmented.Name)
}

// The status and the event are as a real kubelet leaves them.
func TestWhyRecallsAKillFromItsEvent(t *testing.T) {
	t.Parallel()
	own := ownPlane(t)
	n := publishedNode(t, own, simkubelet.Config{}, (*node).fragment)
	end := func(name string, phase corev1.PodPhase) *corev1.Pod {
		pod := simkubelet.GuaranteedPod(name, "3", "1Gi")
		must(t, n.Bind(bounded(t), pod))
		pod.Status.Phase = phase
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: pod.Spec.Containers[0].Name, ContainerID: "containerd://1"}}
		stored, err := own.Pods(n.Name).UpdateStatus(bounded(t), pod, metav1.UpdateOptions{})
		must(t, err)
		return stored
	}
	warn := func(name string, uid types.UID) {
		event := &corev1.Event{ObjectMeta: metav1.ObjectMeta{Name: name}, Type: corev1.EventTypeWarning, Reason: "TopologyAffinityError"}
		event.InvolvedObject = corev1.ObjectReference{Kind: "Pod", Namespace: n.Name, Name: name, UID: uid}
		must(t, own.Core().Post().Namespace(n.Name).Resource("events").Body(event).Do(bounded(t)).Error())
	}
	warn("killed", end("killed", corev1.PodFailed).UID)
	warn("stopped", end("stopped", corev1.PodSucceeded).UID)
	end("crashed", corev1.PodFailed)
	warn("crashed", "an-earlier-pod-of-this-name")

	expectText(t, nrt(t, own, 0, "why", n.Name+"/killed"), "TopologyAffinityError", "until the kubelet restarted")
	expectText(t, nrt(t, own, 0, "why", n.Name+"/crashed"), "was admitted on "+n.Name+", and is Failed")
	expectText(t, nrt(t, own, 0, "why", "-A"), "until the kubelet restarted", "2 pods Pending or rejected")
}

func TestPluginTakesNamesSelectorsAndTheDaemonsSettings(t *testing.T) {
	t.Parallel()
	own := ownPlane(t)
	chosen, other := publishedNode(t, own, simkubelet.Config{}, (*node).fragment), publishedNode(t, own, simkubelet.Config{}, nil)
	_, err := own.Nodes().Patch(bounded(t), chosen.Name, types.MergePatchType, []byte(`{"metadata":{"labels":{"pool":"gpu"}}}`), metav1.PatchOptions{})
	must(t, err)
	expectText(t, nrt(t, own, 0), "2 nodes: 1 with no object")
	expectText(t, nrt(t, own, 0, "nodes", "-l", "pool=gpu"), "1 node: 0 with no object")
	expectText(t, nrt(t, own, 0, "nodes", other.Name), "1 node: 1 with no object")
	expectText(t, nrt(t, own, 0, "--help"), "Usage: kubectl nrt", "why POD", "--context", "-n, --namespace")
	expectText(t, nrt(t, own, 0, "help", "fit"), "kubectl nrt fit [NODE] -f FILE", "-f, --filename")
	expectText(t, nrt(t, own, 0, "why", "-version"), "kubectl-nrt ")
	expectText(t, nrt(t, own, 0, "-output", "json", "nodes", other.Name), `"state": "no object"`)
	expectText(t, nrt(t, own, 2, "wye"), `"wye" is not a command`)
	expectText(t, nrt(t, own, 2, "why", "--absent"), "unknown flag: --absent")
	expectText(t, nrt(t, own, 2, "fit", "-f", "absent"), "no such file")
	expectText(t, nrt(t, own, 2, "doctor", "two", "nodes"), "name one node")
	expectText(t, nrt(t, own, 1, "doctor", chosen.Name), "no exporter is running")
	expectText(t, nrt(t, own, 0, append([]string{"inspect"}, chosen.flags()...)...), "Node "+chosen.Name)
	expectText(t, nrt(t, own, 0, append(chosen.flags(), "inspect")...), "Node "+chosen.Name)
	expectText(t, nrt(t, own, 0, "--hostname=any"), "2 nodes")
}
