package property

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/consumer"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/consumer/fingerprint"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/source"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/source/kube"
	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/notification"
	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/nrtupdater"
)

// cluster is the API server, as far as the exporter sees it.
type cluster struct {
	// seenPods is what the Pod watch has brought.
	seenPods []node.Pod
	stored   *v1alpha2.NodeResourceTopology
}

// daemon is one run of the exporter. trigger is nil while it is stopped.
type daemon struct {
	trigger *notification.Trigger
	stop    context.CancelFunc
}

var errAPIDown = errors.New("503")

// startDaemon runs no poll: events and the loop's own follow-ups must be enough.
func (w *world) startDaemon() {
	ctx, stop := context.WithCancel(w.t.Context())
	w.daemon = daemon{notification.NewTrigger(), stop}
	w.deliverPods()
	loop := exporter.New(exporter.Options{
		Log: slog.New(slog.DiscardHandler), Trigger: w.trigger, Cluster: w.clusterState, Store: store{w}, TouchLimit: 1,
		Scanner: source.NewWithKubelet(source.Options{
			KubeletDir: w.dir, SysfsRoot: filepath.Join(w.dir, "sys"), Policy: source.PolicySources{Topology: node.SingleNUMANode},
		}, podResources{w}),
		Profile: consumer.Profile{Fingerprint: true, Rule: fingerprint.Rule{Method: fingerprint.Exclusive, InformerMode: fingerprint.Dedicated, Generation: fingerprint.V035}},
	})
	go func() { _ = loop.Run(ctx) }()
}

func (w *world) stopDaemon() {
	w.stop()
	w.trigger = nil
}

func (w *world) fire(cause notification.Cause) {
	if w.trigger != nil {
		w.trigger.Fire(cause)
	}
}

// deliverPods brings the exporter's watch up to date, unless that is cut or lags.
func (w *world) deliverPods() {
	if w.active[watchLag] || w.active[watchCut] || w.active[apiOutage] {
		return
	}
	w.seenPods = nil
	for _, p := range w.pods {
		if p.inAPI {
			w.seenPods = append(w.seenPods, p.object())
		}
	}
	slices.SortFunc(w.seenPods, func(a, b node.Pod) int { return a.Name.Compare(b.Name) })
	w.fire(notification.Cluster)
}

func (w *world) clusterState() kube.Cluster {
	w.Lock()
	defer w.Unlock()
	state := kube.NoCluster()
	state.Pods = kube.State[node.Pod]{Status: kube.Current, Items: w.seenPods, WasListed: true}
	if w.active[watchCut] || w.active[apiOutage] {
		state.Pods.Status, state.Pods.Err = kube.Failing, errAPIDown
	}
	// The Node offers the devices only while their plugin is registered.
	offered := []node.Request{{Name: deviceName}}
	if w.warmth == ready {
		offered[0].Count = devicesPerZone
	}
	state.Node = kube.State[kube.Node]{Status: kube.Current, Items: []kube.Node{{Allocatable: offered}}, WasListed: true}
	return state
}

func (p *pod) object() node.Pod {
	app := node.Container{Name: "app", Role: node.App, MilliCPU: max(500, 1000*int64(p.wantCPUs)), MemoryBytes: max(1, p.wantMemory)}
	if p.wantDevices > 0 {
		app.Extended = []node.Request{{Name: deviceName, Count: int64(p.wantDevices)}}
	}
	object := node.Pod{
		Name: node.PodName{Namespace: namespace, Name: p.name}, UID: types.UID(p.uid), Phase: p.phase, HasStartTime: p.hasStartTime,
		Guaranteed: p.guaranteed, Containers: []node.Container{app},
	}
	if p.podLevel {
		object.PodLevel = []node.Request{{Name: "cpu", Count: 2000}}
	}
	if p.initCPUs > 0 {
		object.Containers = append(object.Containers, node.Container{Name: "init", Role: node.Init, MilliCPU: 1000 * int64(p.initCPUs)})
	}
	return object
}

type store struct{ *world }

func (store) Forget() {}

func (w store) Stored(context.Context) (*v1alpha2.NodeResourceTopology, error) {
	w.Lock()
	defer w.Unlock()
	if w.active[apiOutage] {
		return nil, errAPIDown
	}
	return w.stored, nil
}

func (w store) Write(ctx context.Context, content nrtupdater.Content, stamp nrtupdater.Stamp) (*v1alpha2.NodeResourceTopology, error) {
	w.Lock()
	defer w.Unlock()
	if w.active[apiOutage] || ctx.Err() != nil {
		return nil, errAPIDown
	}
	w.stored = content.Object(metav1.ObjectMeta{}, stamp)
	w.tell(fmt.Sprint("WRITE ", w.offered(), " matches: ", w.matches()))
	w.checkWrite()
	return w.stored, nil
}
