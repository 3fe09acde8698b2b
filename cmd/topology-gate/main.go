// Command topology-gate keeps a pod from being bound to a node whose kubelet would reject it. See docs/gate.md.
package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/cluster"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/gate"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/logging"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/server"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/version"
)

// gcPercent keeps a cluster of 5,000 nodes within 400 MiB. Nearly all of the heap is its copy.
const gcPercent = 50

func main() {
	s, err := parse(os.Args[1:], os.Stdout)
	switch {
	case errors.Is(err, pflag.ErrHelp):
		return
	case err != nil:
		fmt.Fprintf(os.Stderr, "topology-gate: %q; see --help\n", err)
		os.Exit(2)
	case s.printVersion:
		fmt.Println("topology-gate " + version.String())
		return
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	log := logging.New(os.Stderr, s.verbosity)
	logging.AdoptKlog(os.Stderr, s.verbosity)
	if err := run(s, log); err != nil {
		log.Error("cannot go on", "err", err)
		os.Exit(1)
	}
}

func run(s settings, log *slog.Logger) error {
	serving, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	// The bindings that are held at a signal are still judged, so the cache runs until the last has its answer.
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = s.kubeconfig
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, nil).ClientConfig()
	if err != nil {
		return fmt.Errorf("find the API server; give --kubeconfig, or run in a pod: %w", err)
	}
	config.UserAgent = "topology-gate/" + version.String()
	client, err := cluster.NewClient(config)
	if err != nil {
		return err
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	source := cluster.NewSource(client)
	g := gate.New(gate.NewAPI(ctx, client), source.Cluster, s.Options, log, registry)

	var secure *tls.Config
	if s.webhookAddress != "" {
		secure, err = reloadingTLS(s.certFile, s.keyFile, log, registry)
		if err != nil {
			return err
		}
	}
	health := http.NewServeMux()
	health.Handle("GET /healthz", server.Check(func() error { return nil }))
	health.Handle("GET /readyz", server.Check(func() error { return cmp.Or(serving.Err(), g.Ready()) }))
	health.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))

	running, untilFailure := errgroup.WithContext(serving)
	for _, port := range []struct {
		what, address string
		handler       http.Handler
		secure        *tls.Config
	}{
		{"extender", s.extenderAddress, g.Extender(), nil},
		{"webhook", s.webhookAddress, g.Webhook(), secure},
		{"health and metrics", s.healthAddress, health, nil},
	} {
		if port.address == "" {
			continue
		}
		listening, err := server.Listen(ctx, log, port.what, port.address, port.handler, port.secure)
		if err != nil {
			return err
		}
		running.Go(func() error { return listening.RunAndDrain(untilFailure) })
	}
	go source.Follow(ctx, g.NoteWatches)
	go g.Run(ctx)
	return running.Wait()
}
