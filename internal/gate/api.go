package gate

import (
	"context"
	"encoding/json"
	"time"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/nrt"
)

// requestTimeout bounds a request that no caller is waiting for.
const requestTimeout = 3 * time.Second

// API is every request that the gate makes, apart from the lists and watches of its cache.
type API interface {
	Pod(context.Context, node.PodName) (*corev1.Pod, error)
	Object(ctx context.Context, name string) (*v1alpha2.NodeResourceTopology, error)
	Budgets(context.Context) ([]cluster.Budget, error)
	VolumeAffinities(context.Context, *cluster.Pod) ([]*corev1.NodeSelector, error)

	// Reserve replaces a node's reservations. It fails with a conflict unless the object still has that version.
	Reserve(ctx context.Context, name, version string, reservations nrt.Reservations) (*v1alpha2.NodeResourceTopology, error)
	// Bind posts a pod's Binding. With a UID, it fails for a later pod of the same name.
	Bind(ctx context.Context, name node.PodName, uid types.UID, nodeName string) error
	// Wake changes a waiting pod's annotation.
	Wake(context.Context, *cluster.Pod) error
	// Nominate sets a waiting pod's nomination and its preemption, either of which may be empty.
	// It fails with a conflict unless the pod still has the cache's version.
	Nominate(ctx context.Context, pod *cluster.Pod, nodeName string, preemption cluster.Preemption) (*corev1.Pod, error)
	// Evict ends a victim as kube-scheduler does. It returns false if that was terminating already.
	Evict(ctx context.Context, victim *cluster.Pod, message string) (bool, error)
	// Event records an event on a pod, in the background.
	Event(pod *cluster.Pod, reason, message string)
}

// client is the API of a real API server.
type client struct {
	*cluster.Client
	pods     typedcorev1.PodsGetter
	recorder record.EventRecorder
}

// NewAPI returns an API whose events are sent until ctx ends.
func NewAPI(ctx context.Context, reader *cluster.Client) API {
	core := typedcorev1.New(reader.Core)
	events := record.NewBroadcaster(record.WithContext(ctx))
	events.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: core.Events(metav1.NamespaceAll)})
	return client{reader, core, events.NewRecorder(runtime.NewScheme(), corev1.EventSource{Component: string(cluster.Gate)})}
}

// patch is a merge patch. Its UID and resourceVersion, where set, are preconditions.
type patch struct {
	Metadata metadataPatch `json:"metadata"`
	Status   *statusPatch  `json:"status,omitempty"`
}

type metadataPatch struct {
	UID             types.UID         `json:"uid,omitempty"`
	ResourceVersion string            `json:"resourceVersion,omitempty"`
	Annotations     map[string]string `json:"annotations,omitempty"`
}

type statusPatch struct {
	NominatedNodeName *string          `json:"nominatedNodeName,omitempty"`
	Conditions        []conditionPatch `json:"conditions,omitempty"`
}

type conditionPatch struct {
	corev1.PodCondition
	Directive string `json:"$patch,omitempty"`
}

func (p patch) encode() []byte {
	encoded, _ := json.Marshal(p) // These types always encode.
	return encoded
}

func (c client) Reserve(ctx context.Context, name, version string, r nrt.Reservations) (*v1alpha2.NodeResourceTopology, error) {
	body := patch{Metadata: metadataPatch{ResourceVersion: version, Annotations: map[string]string{nrt.ReservationsAnnotation: r.Encode()}}}
	object := new(v1alpha2.NodeResourceTopology)
	request := c.Topology.Patch(types.MergePatchType).Resource(cluster.ObjectsResource).Name(name).Body(body.encode())
	return object, request.Do(ctx).Into(object)
}

func (c client) Bind(ctx context.Context, name node.PodName, uid types.UID, nodeName string) error {
	return c.pods.Pods(name.Namespace).Bind(ctx, &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name, UID: uid},
		Target:     corev1.ObjectReference{Kind: "Node", Name: nodeName},
	}, metav1.CreateOptions{})
}

// patchPod goes through the status, which every scheduler may patch and which cannot change the spec.
func (c client) patchPod(ctx context.Context, pod *cluster.Pod, body patch) (*corev1.Pod, error) {
	body.Metadata.UID = pod.Metadata.UID
	pods := c.pods.Pods(pod.Name.Namespace)
	return pods.Patch(ctx, pod.Name.Name, types.StrategicMergePatchType, body.encode(), metav1.PatchOptions{}, "status")
}

func wakeAnnotation() map[string]string {
	return map[string]string{cluster.WakeAnnotation: time.Now().UTC().Format(time.RFC3339Nano)}
}

func (c client) Wake(ctx context.Context, pod *cluster.Pod) error {
	_, err := c.patchPod(ctx, pod, patch{Metadata: metadataPatch{Annotations: wakeAnnotation()}})
	return err
}

func (c client) Nominate(ctx context.Context, pod *cluster.Pod, nodeName string, preemption cluster.Preemption) (*corev1.Pod, error) {
	body := patch{metadataPatch{ResourceVersion: pod.Metadata.ResourceVersion}, &statusPatch{NominatedNodeName: &nodeName}}
	if nodeName == "" {
		body.Metadata.Annotations = wakeAnnotation()
	}
	switch preemption {
	case pod.Preemption:
	case "":
		body.Status.Conditions = []conditionPatch{{corev1.PodCondition{Type: cluster.PreemptionCondition}, "delete"}}
	default:
		body.Status.Conditions = []conditionPatch{trueCondition(cluster.PreemptionCondition, "NoZoneHasRoom", string(preemption))}
	}
	return c.patchPod(ctx, pod, body)
}

func trueCondition(kind corev1.PodConditionType, reason, message string) conditionPatch {
	return conditionPatch{PodCondition: corev1.PodCondition{
		Type: kind, Status: corev1.ConditionTrue, Reason: reason, Message: message, LastTransitionTime: metav1.Now(),
	}}
}

func (c client) Evict(ctx context.Context, victim *cluster.Pod, message string) (bool, error) {
	// A Job's failure policy, and the scheduler itself, know a victim by this condition.
	disruption := trueCondition(corev1.DisruptionTarget, corev1.PodReasonPreemptionByScheduler, message)
	marked, err := c.patchPod(ctx, victim, patch{Status: &statusPatch{Conditions: []conditionPatch{disruption}}})
	if err != nil || marked.DeletionTimestamp != nil {
		return false, err
	}
	sameUID := metav1.NewPreconditionDeleteOptions(string(victim.Metadata.UID))
	err = c.pods.Pods(victim.Name.Namespace).Delete(ctx, victim.Name.Name, *sameUID)
	return err == nil, err
}

func (c client) Event(pod *cluster.Pod, reason, message string) {
	subject := &corev1.ObjectReference{
		APIVersion: "v1", Kind: "Pod", Namespace: pod.Name.Namespace, Name: pod.Name.Name, UID: pod.Metadata.UID,
	}
	c.recorder.Event(subject, corev1.EventTypeNormal, reason, message)
}
