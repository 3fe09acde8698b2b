package survey

import (
	"strings"
	"testing"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/health"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/nrt/fingerprint"
	"github.com/resourcetopologyexporter/resource-topology-exporter/test/simkubelet"
)

// scene is one node with two free CPUs on each zone, and a Pending pod that asks for three.
type scene struct {
	*cluster.Source
	node   *corev1.Node
	object *v1alpha2.NodeResourceTopology
	pod    *corev1.Pod
}

func (s scene) reject() {
	s.pod.Spec.NodeName = s.node.Name
	s.pod.Status = corev1.PodStatus{Phase: corev1.PodFailed, Reason: "TopologyAffinityError"}
}

func (s scene) ask(cpus ...string) {
	s.pod.Spec.Containers = nil
	for i, amount := range cpus {
		s.pod.Spec.Containers = append(s.pod.Spec.Containers, simkubelet.NewContainer(string(rune('a'+i)), simkubelet.Limits{"cpu": amount, "memory": "1Gi"}))
	}
}

func (s scene) run(pod *corev1.Pod) {
	pod.Spec.NodeName = s.node.Name
	pod.Status.Phase = corev1.PodRunning
	s.SetPod(pod)
}

func ofRevision(pod *corev1.Pod, hash string) *corev1.Pod {
	pod.Labels = map[string]string{"pod-template-hash": hash}
	pod.OwnerReferences = []metav1.OwnerReference{{Kind: "ReplicaSet", Name: "web-" + hash, Controller: new(true)}}
	return pod
}

func TestTheCauseComesFirst(t *testing.T) {
	wrongFingerprint := func(s scene) {
		s.object.Attributes = append(s.object.Attributes, v1alpha2.AttributeInfo{Name: "nodeTopologyPodsFingerprint", Value: "pfp0v001other"})
	}
	for name, c := range map[string]struct {
		change          func(scene)
		summary, remedy string
	}{
		"no zone has room, whatever the fingerprint": {wrongFingerprint, "no zone has room", "cpu 2 instead of 3"},
		"the fingerprint keeps a pod that fits":      {func(s scene) { s.ask("1"); wrongFingerprint(s) }, "does not take that node's numbers", "informer mode"},
		"the gate has no use for the fingerprint": {func(s scene) {
			s.ask("1")
			wrongFingerprint(s)
			s.pod.Spec.SchedulerName = gateScheduler
		}, "zones are not what keeps it waiting", "events"},
		"the default scheduler": {func(s scene) {
			s.pod.Spec.SchedulerName = corev1.DefaultSchedulerName
			wrongFingerprint(s)
			s.reject()
		}, "default-scheduler, knows nothing of zones", "gate.enabled=true"},
		"a restart with the pod scope": {func(s scene) {
			s.ask("2", "2")
			s.object.Attributes[1].Value = "pod"
			s.reject()
			s.pod.Status.ContainerStatuses = []corev1.ContainerStatus{{ContainerID: "containerd://1"}}
		}, "kubelet restarted", "topologyManagerScope back to container"},
		"a dead plugin": {func(s scene) {
			s.pod.Spec.Containers[0].Resources.Requests["example.com/nic"] = resource.MustParse("1")
			s.node.Status.Allocatable["example.com/nic"] = resource.Quantity{}
		}, "device plugin of example.com/nic", "Start the device plugin"},
		"no exporter": {func(s scene) {
			s.object.Annotations = map[string]string{health.StatusAnnotation: health.Status{PodPrefix: "ns/exporter-"}.Encode()}
		}, "no exporter is running", "Run the exporter"},
		"the surge of a rollout": {func(s scene) {
			s.ask("2")
			ofRevision(s.pod, "new")
			old := simkubelet.BurstablePod("old")
			old.Spec.Containers[0].Resources.Requests["cpu"] = resource.MustParse("7")
			s.run(ofRevision(old, "old"))
		}, "the node as a whole has no room", "maxSurge: 0"},
		"a cordon":                           {func(s scene) { s.node.Spec.Unschedulable = true }, "worker, but that is cordoned", "kubectl uncordon worker"},
		"a pod that is larger than any zone": {func(s scene) { s.ask("5") }, "can never fit on such nodes", "another kind of node"},
		"a kubelet that is down": {func(s scene) {
			s.ask("1")
			s.object.Attributes = append(s.object.Attributes, v1alpha2.AttributeInfo{Name: "kubeletIsRestarting", Value: "true"})
		}, "the node's kubelet is restarting, so the gate", "start the kubelet of worker"},
		"a pod that died where there is another lack now": {func(s scene) {
			s.pod.Spec.SchedulerName = corev1.DefaultSchedulerName
			s.node.Status.Allocatable["cpu"] = resource.MustParse("2")
			s.reject()
		}, "at that time no zone had room", "gate.enabled=true"},
		"a node that scheduler-plugins has closed": {func(s scene) {
			s.ask("1")
			s.pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Reason: corev1.PodReasonUnschedulable, Message: "1 invalid node topology data"}}
		}, "another scheduler", "cacheResyncPeriodSeconds"},
	} {
		s := scene{Source: &cluster.Source{Cluster: cluster.New()}, pod: simkubelet.GuaranteedPod("app", "3", "1Gi")}
		s.pod.Spec.SchedulerName = "topology-aware"
		addNode(t, s.Source, "worker", "single-numa-node", 2, 2, func(n *corev1.Node, o *v1alpha2.NodeResourceTopology) {
			n.Status.Allocatable = corev1.ResourceList{"cpu": resource.MustParse("8"), "memory": resource.MustParse("16Gi"), "pods": resource.MustParse("9")}
			s.node, s.object = n, o
			c.change(s)
		})
		got := OfPod(s.Source, fingerprint.Rule{}, s.pod, Facts{})
		if !strings.Contains(got.Summary, c.summary) || !strings.Contains(got.Remedy, c.remedy) || len(got.Notes) > 0 {
			t.Errorf("%s: %+v, with notes %q", name, got.Diagnosis, got.Notes)
		}
	}
}
