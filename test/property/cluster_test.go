package property

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"time"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/annotator"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/object"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/source"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/source/kube"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/source/kubeletconfig"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/nrt"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/nrt/fingerprint"
	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/notification"
	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/nrtupdater"
)

// cluster is the API server, as far as the exporter sees it.
type cluster struct {
	// seenPods is what the Pod watch has brought.
	seenPods []node.Pod
	// Each history publishes one object for each scheduler.
	stored  map[nrt.Scheduler]*v1alpha2.NodeResourceTopology
	patches int
}

// daemon is one run of the exporter. trigger is nil while it is stopped.
type daemon struct {
	trigger  *notification.Trigger
	stop     context.CancelFunc
	ranSince time.Time
	// report is its last, for a failure's message.
	report *node.Report
}

var errAPIDown = errors.New("503")

// startDaemon runs no poll: events and the loop's own follow-ups must be enough.
func (w *world) startDaemon() {
	ctx, stop := context.WithCancel(w.t.Context())
	w.daemon = daemon{trigger: notification.NewTrigger(), stop: stop, ranSince: time.Now()}
	w.deliverPods()
	log := slog.New(slog.DiscardHandler)
	writerFor := func(profile nrt.Profile) *object.Writer {
		return object.NewWriter(object.Options{Log: log, Store: store{w, profile.Scheduler}, TouchLimit: 1, Profile: profile})
	}
	rule := fingerprint.Rule{Method: fingerprint.Exclusive, InformerMode: fingerprint.Dedicated, Generation: fingerprint.V035}
	writer := writerFor(nrt.Profile{Scheduler: nrt.SchedulerPlugins, Fingerprint: true, Rule: rule})
	pods := annotator.New(log, w.annotate)
	sources := source.Options{
		KubeletDir: w.dir, SysfsRoot: w.sim.Sysfs,
		Policy: source.PolicySources{Files: kubeletconfig.Files{Main: w.sim.ConfigFile}},
	}
	if w.hasRelay {
		sources.Relay = relay{w}
	}
	loop := exporter.New(exporter.Options{
		Log: log, Trigger: w.trigger, Cluster: w.clusterState, Scanner: source.NewWithKubelet(sources, podResources{w}), Stored: writer.Stored,
		Publishers: []exporter.Publisher{w, pods, writer, writerFor(nrt.Profile{Scheduler: nrt.KAI})},
	})
	go pods.Run(ctx)
	go func() { _ = loop.Run(ctx) }()
}

func (w *world) Publish(_ context.Context, c *exporter.Cycle) (exporter.Due, error) {
	w.Lock()
	defer w.Unlock()
	w.report = c.Report
	return exporter.Due{}, nil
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
			w.seenPods = append(w.seenPods, node.TrimPod(p.object()))
		}
	}
	slices.SortFunc(w.seenPods, func(a, b node.Pod) int { return a.Name.Compare(b.Name) })
	w.fire(notification.Cluster)
}

// object returns the pod or, for a static one, its mirror.
func (p *pod) object() *corev1.Pod {
	if !p.isStatic {
		return p.Pod
	}
	mirror := p.DeepCopy()
	mirror.UID = "mirror-of-" + p.UID
	metav1.SetMetaDataAnnotation(&mirror.ObjectMeta, corev1.MirrorPodAnnotationKey, string(p.UID))
	return mirror
}

func (w *world) clusterState() kube.ViewState {
	w.Lock()
	defer w.Unlock()
	state := kube.NoView()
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

func (w *world) annotate(ctx context.Context, _ node.PodName, uid types.UID, values node.Annotations) (string, error) {
	w.Lock()
	defer w.Unlock()
	i := slices.IndexFunc(w.pods, func(p *pod) bool { return p.inAPI && p.object().UID == uid })
	if i < 0 || w.active[apiOutage] || ctx.Err() != nil {
		return "", errAPIDown
	}
	p := w.pods[i]
	w.expectNoMoreMemoryThanHeld(p, values.Placement)
	w.patches++
	p.ResourceVersion = strconv.Itoa(w.patches)
	p.Annotations = map[string]string{node.PlacementAnnotation: values.Placement, node.MemoryGroupsAnnotation: values.MemoryGroups}
	w.deliverPods()
	return p.ResourceVersion, nil
}

type store struct {
	*world
	scheduler nrt.Scheduler
}

func (store) Forget() {}

func (w store) Stored(context.Context) (*v1alpha2.NodeResourceTopology, error) {
	w.Lock()
	defer w.Unlock()
	if w.active[apiOutage] {
		return nil, errAPIDown
	}
	return w.stored[w.scheduler], nil
}

func (w store) Write(ctx context.Context, content nrtupdater.Content, stamp nrtupdater.Stamp) (*v1alpha2.NodeResourceTopology, error) {
	w.Lock()
	defer w.Unlock()
	if w.active[apiOutage] || ctx.Err() != nil {
		return nil, errAPIDown
	}
	w.stored[w.scheduler] = content.Object(metav1.ObjectMeta{}, stamp)
	if w.scheduler == nrt.SchedulerPlugins {
		w.tell(fmt.Sprint("WRITE ", w.offered(), " matches: ", w.matches()))
		w.checkWrite()
	}
	return w.stored[w.scheduler], nil
}
