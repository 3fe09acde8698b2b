// Package daemon wires the exporter's parts together and runs them.
package daemon

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"slices"
	"sync"

	"golang.org/x/time/rate"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/annotator"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/config"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/source"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/source/kube"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/logging"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/version"
	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/notification"
	"github.com/resourcetopologyexporter/resource-topology-exporter/pkg/nrtupdater"
)

// daemon is the parts while they are put together.
type daemon struct {
	*config.Config
	log     *slog.Logger
	api     *kube.Client
	options exporter.Options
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
	scanOptions, err := cfg.Scan(api)
	if err != nil {
		return err
	}
	scanner := source.New(scanOptions)
	defer scanner.Close()
	log.Info("starting", "version", version.String(), "node", cfg.NodeName, "socket", cfg.Socket, "kubeletDir", cfg.KubeletDir)

	var tasks sync.WaitGroup
	defer tasks.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	d := &daemon{Config: cfg, log: log, api: api, spawn: func(task func(context.Context)) { tasks.Go(func() { task(ctx) }) }}
	d.options = exporter.Options{
		Log: log, Trigger: notification.NewTrigger(), Cluster: kube.NoCluster, Scanner: scanner, Exclusions: cfg.Exclusions(), Profile: cfg.Profile(),
		OneShot: cfg.OneShot, OwnedByNode: cfg.OwnedByNode, TouchLimit: d.touchLimit(),
		ExposeTiming: cfg.ExposeTiming, PollInterval: cfg.PollInterval,
	}
	d.addStore(stdout)
	d.addStatusFiles()
	d.addConditions()
	ready := new(readiness)
	d.observe(ready)
	if err := d.serveMetrics(ctx); err != nil {
		return err
	}
	loop := exporter.New(d.options)
	if err := d.serveHealth(ctx, loop.Alive, ready.check); err != nil {
		return err
	}
	if !cfg.OneShot {
		d.spawn(func(ctx context.Context) { d.options.Trigger.PollEvery(ctx, cfg.PollInterval) })
		d.watchFiles()
		if check := cfg.CheckRelay(); check != nil {
			d.spawn(func(ctx context.Context) { watchRelay(ctx, check, d.options.Trigger) })
		}
	}
	if cfg.LogTracking {
		log.Info("tracking node resources")
	}
	return loop.Run(ctx)
}

func (d *daemon) observe(observer exporter.Observer) {
	d.options.Observers = append(d.options.Observers, observer)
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

// addStore decides where the object goes, and starts the watches of the API server.
func (d *daemon) addStore(stdout io.Writer) {
	d.options.Store = &printer{name: d.NodeName, out: stdout}
	if d.api == nil {
		d.log.Warn("there is no API server: the fingerprint is taken from the kubelet's list")
		return
	}
	view := d.api.View(d.NodeName)
	d.options.Cluster = view.State
	fire := func() { d.options.Trigger.Fire(notification.Cluster) }
	topologyChanged := fire
	if !d.NoPublish {
		updater := nrtupdater.New(d.api, d.NodeName)
		d.options.Store = updater
		topologyChanged = ignoringOwnWrites(view.Topology, updater, fire)
	}
	if !d.NoPublish && !d.OneShot {
		d.options.Heartbeat, d.options.CountNodes = d.Heartbeat, d.api.CountTopologies
		if d.AnnotatePods {
			pods := annotator.New(d.log, d.api.SetPlacement)
			d.options.BeforeWrite = pods.Take
			d.spawn(pods.Run)
		}
	}
	d.spawn(func(ctx context.Context) { view.Pods.Run(ctx, fire) })
	d.spawn(func(ctx context.Context) { view.Node.Run(ctx, fire) })
	d.spawn(func(ctx context.Context) { view.Topology.Run(ctx, topologyChanged) })
}

// ignoringOwnWrites returns what to call when the object's mirror changes. It tells the updater, and then wakes the
// loop, unless the watch has only brought back one of the updater's own writes.
func ignoringOwnWrites(mirror *kube.Mirror[kube.ResourceVersion], updater *nrtupdater.Updater, wake func()) func() {
	var last kube.State[kube.ResourceVersion]
	return func() {
		state := mirror.State()
		isEvent := state.Status == last.Status && !slices.Equal(state.Items, last.Items)
		if last = state; len(state.Items) == 0 {
			updater.Forget()
		} else if !updater.Notice(string(state.Items[0])) && isEvent {
			return
		}
		wake()
	}
}
