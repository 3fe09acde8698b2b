package daemon

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"strconv"
	"sync/atomic"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/config"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/daemon/metrics"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/server"
)

// readiness remembers whether the last cycle worked.
type readiness struct {
	last atomic.Pointer[error]
}

func (r *readiness) Observe(outcome exporter.Outcome) {
	if err := outcome.Err; err != nil || outcome.Worked {
		r.last.Store(&err)
	}
}

func (r *readiness) check() error {
	if last := r.last.Load(); last != nil {
		return *last
	}
	return errors.New("nothing has been published yet")
}

func (d *daemon) serveHealth(ctx context.Context, alive, ready func() error) error {
	if d.HealthAddress == "" {
		return nil
	}
	routes := http.NewServeMux()
	routes.Handle("GET /healthz", server.Check(alive))
	routes.Handle("GET /readyz", server.Check(ready))
	return d.serve(ctx, "health", d.HealthAddress, routes, nil)
}

func (d *daemon) serveMetrics(ctx context.Context) error {
	settings := d.Metrics
	if settings.Mode == config.MetricsDisabled {
		return nil
	}
	var secure *tls.Config
	if settings.Mode == config.MetricsTLS {
		files := server.TLS{
			CertFile: settings.Path(settings.CertFile), KeyFile: settings.Path(settings.KeyFile),
			MinVersion: settings.MinVersion, CipherSuites: settings.CipherSuites,
		}
		if settings.WantClientCert {
			files.ClientCAFile = settings.Path(settings.ClientCAFile)
		}
		loaded, err := files.Config(d.log)
		if err != nil {
			return err
		}
		secure = loaded
	} else if settings.WantClientCert {
		d.log.Warn("--metrics-want-cli-auth has no effect without --metrics-mode=httptls: anyone can read the metrics")
	}
	collected := metrics.New(d.NodeName, d.watchDRADevices(ctx))
	if check := d.CheckRelay(); check != nil {
		collected.AddRelay(d.NodeName, check)
	}
	d.observe(collected)
	d.writer.Observers = append(d.writer.Observers, collected.ObserveWriter)
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", collected.Handler())
	return d.serve(ctx, "metrics", net.JoinHostPort(settings.Address, strconv.Itoa(settings.Port)), routes, secure)
}

func (d *daemon) serve(ctx context.Context, what, address string, routes http.Handler, secure *tls.Config) error {
	port, err := server.Listen(ctx, d.log, what, address, routes, secure)
	if err != nil {
		return err
	}
	d.spawn(func(ctx context.Context) {
		if err := port.Run(ctx); err != nil {
			d.log.Error("stopped serving", "what", what, "cause", err)
		}
	})
	return nil
}
