// Package daemon wires the exporter's parts together and runs them: the watches, the loop, its publishers, and the
// metrics and health endpoints. Start with Run.
package daemon

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"slices"
	"sync"

	"golang.org/x/time/rate"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/annotator"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/config"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/object"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/source"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/source/kube"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/logging"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/version"
	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/notification"
	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/nrtupdater"
)

// backgroundNews wakes the loop when a background task that it started has a result, such as the count of the nodes. It
// is none of the public causes, so it neither calls the kubelet nor makes a write reactive.
const backgroundNews notification.Cause = 1 << 7

// daemon holds the parts while Run puts them together.
type daemon struct {
	*config.Config
	log     *slog.Logger
	api     *kube.Client
	trigger *notification.Trigger
	loop    exporter.Options
	writer  object.Options
	// spawn runs a task until the loop ends.
	spawn func(func(context.Context))
}

// Run keeps the node's object right until ctx ends. It fails only at start, or with OneShot.
// With NoPublish the object goes to stdout.
func Run(ctx context.Context, cfg *config.Config, log *slog.Logger, stdout io.Writer) error {
	api, err := kube.Connect(cfg.Kubeconfig, "")
	if err == nil {
		defer api.Close()
	} else if !cfg.NoPublish || !errors.Is(err, kube.ErrNoConfig) {
		return err
	}
	d := &daemon{Config: cfg, log: log, api: api, trigger: notification.NewTrigger()}
	scanOptions, err := cfg.Scan(api)
	if err != nil {
		return err
	}
	// No file event marks the kubelet's end. Only a call that fails confirms it.
	scanOptions.HungUp = d.firing(notification.Poll)
	scanner := source.New(scanOptions)
	defer scanner.Close()
	log.Info("starting", "version", version.String(), "node", cfg.NodeName, "socket", cfg.Socket, "kubeletDir", cfg.KubeletDir)

	var tasks sync.WaitGroup
	defer tasks.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	d.spawn = func(task func(context.Context)) { tasks.Go(func() { task(ctx) }) }
	d.loop = exporter.Options{
		Log: log, Trigger: d.trigger, Cluster: kube.NoView, Scanner: scanner, Exclusions: cfg.Exclusions(), OneShot: cfg.OneShot,
	}
	d.writer = object.Options{
		Log: log, Profile: cfg.Profile(), Store: &printer{name: cfg.NodeName, out: stdout}, OwnedByNode: cfg.OwnedByNode,
		OwnPod: cfg.OwnPod, TouchLimit: d.touchLimit(), ExposeTiming: cfg.ExposeTiming, PollInterval: cfg.PollInterval,
	}
	d.watchCluster()
	d.addStatusFiles()
	d.addConditions()
	ready := new(readiness)
	d.observe(ready)
	if err := d.serveMetrics(ctx); err != nil {
		return err
	}
	d.addPublishers()
	loop := exporter.New(d.loop)
	if err := d.serveHealth(ctx, loop.Alive, ready.check); err != nil {
		return err
	}
	if !cfg.OneShot {
		d.watchNode(scanner)
	}
	if cfg.LogTracking {
		log.Info("tracking node resources")
	}
	return loop.Run(ctx)
}

func (d *daemon) firing(cause notification.Cause) func() {
	return func() { d.trigger.Fire(cause) }
}

func (d *daemon) observe(observer exporter.Observer) {
	d.loop.Observers = append(d.loop.Observers, observer)
}

func (d *daemon) warnings() logging.Warnings {
	return logging.Warnings{Log: d.log}
}

func (d *daemon) touchLimit() rate.Limit {
	if d.TouchesPerUnit == 0 {
		return rate.Inf
	}
	return rate.Limit(float64(d.TouchesPerUnit) / d.TouchUnit.Seconds())
}

// addPublishers adds the annotator and the object's writer. The annotator comes first, since it does not wait for its
// patches.
func (d *daemon) addPublishers() {
	staysInCluster := !d.NoPublish && !d.OneShot
	if staysInCluster && d.AnnotatePods {
		pods := annotator.New(d.log, d.api.Annotate)
		d.loop.Publishers = append(d.loop.Publishers, pods)
		d.spawn(pods.Run)
	}
	if staysInCluster {
		d.writer.Heartbeat = d.Heartbeat
	}
	writer := object.NewWriter(d.writer)
	d.spawn(func(ctx context.Context) { writer.CountNodes(ctx, d.api.CountTopologies, d.firing(backgroundNews)) })
	d.loop.Publishers = append(d.loop.Publishers, writer)
	d.loop.Stored = writer.Stored
}

// watchNode starts whatever wakes the loop from the node's side.
func (d *daemon) watchNode(scanner *source.Scanner) {
	d.spawn(func(ctx context.Context) { d.trigger.PollEvery(ctx, d.PollInterval) })
	d.spawn(func(ctx context.Context) { scanner.FollowConfigz(ctx, d.firing(backgroundNews)) })
	d.watchFiles()
	if check := d.CheckRelay(); check != nil {
		d.spawn(func(ctx context.Context) { watchRelay(ctx, check, d.trigger) })
	}
}

// watchCluster starts the watches of the API server, and sends the object there unless it is to be printed.
func (d *daemon) watchCluster() {
	if d.api == nil {
		d.log.Warn("there is no API server: the fingerprint is taken from the kubelet's list")
		return
	}
	view := d.api.View(d.NodeName)
	d.loop.Cluster = view.State
	fire := d.firing(notification.Cluster)
	topologyChanged := fire
	if !d.NoPublish {
		updater := nrtupdater.New(d.api, d.NodeName)
		d.writer.Store = updater
		topologyChanged = ignoringOwnWrites(view.Topology, updater, fire)
	}
	d.spawn(func(ctx context.Context) { view.Pods.Run(ctx, fire) })
	d.spawn(func(ctx context.Context) { view.Node.Run(ctx, fire) })
	d.spawn(func(ctx context.Context) { view.Topology.Run(ctx, topologyChanged) })
}

// ignoringOwnWrites returns what to call when the object's mirror changes. It tells the updater, and then wakes the
// loop, unless the watch has only brought back one of the updater's own writes.
func ignoringOwnWrites(mirror *kube.Mirror[metav1.ObjectMeta], updater *nrtupdater.Updater, wake func()) func() {
	var last kube.State[metav1.ObjectMeta]
	return func() {
		state := mirror.State()
		isEvent := state.Status == last.Status && !slices.EqualFunc(state.Items, last.Items, isSameVersion)
		last = state
		if len(state.Items) == 0 {
			updater.Forget()
		} else if !updater.NoticeMetadata(state.Items[0]) && isEvent {
			return
		}
		wake()
	}
}

func isSameVersion(a, b metav1.ObjectMeta) bool { return a.ResourceVersion == b.ResourceVersion }
