package main

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/logging"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/server"
)

// reloadingTLS reads the files at each handshake and each scrape, so that a new certificate takes effect at once.
// While they are damaged it keeps the last good one.
func reloadingTLS(certFile, keyFile string, log *slog.Logger, registry prometheus.Registerer) (*tls.Config, error) {
	certificate := &server.Certificate{CertFile: certFile, KeyFile: keyFile}
	if _, err := certificate.Load(); err != nil {
		return nil, fmt.Errorf("load the webhook's certificate from %s and %s: %w", certFile, keyFile, err)
	}
	var mutex sync.Mutex
	warnings := logging.Warnings{Log: log}
	reload := func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		mutex.Lock()
		defer mutex.Unlock()
		current, err := certificate.Load()
		if err == nil && time.Now().After(current.Leaf.NotAfter) {
			err = errors.New("it has expired, so the API server lets every binding through")
		}
		warnings.SetError("the webhook's certificate needs attention", err)
		return current, nil
	}
	promauto.With(registry).NewGaugeFunc(prometheus.GaugeOpts{
		Name: "topology_gate_certificate_expiry_timestamp_seconds", Help: "When the webhook's certificate ends.",
	}, func() float64 {
		current, _ := reload(nil)
		return float64(current.Leaf.NotAfter.Unix())
	})
	return &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: reload}, nil
}
