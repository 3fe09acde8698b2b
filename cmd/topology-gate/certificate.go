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
)

// reloadingTLS reads the files at each handshake and each scrape, so that a new certificate takes effect at once.
// While they are damaged it keeps the last good one.
func reloadingTLS(certFile, keyFile string, log *slog.Logger, registry prometheus.Registerer) (*tls.Config, error) {
	current, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err != nil {
		return nil, fmt.Errorf("load the webhook's certificate from %s and %s: %w", certFile, keyFile, err)
	}
	var mutex sync.Mutex
	warnings := logging.Warnings{Log: log}
	reload := func() *tls.Certificate {
		mutex.Lock()
		defer mutex.Unlock()
		next, err := tls.LoadX509KeyPair(certFile, keyFile)
		if err == nil {
			current = next
			if time.Now().After(current.Leaf.NotAfter) {
				err = errors.New("it has expired, so the API server lets every binding through")
			}
		}
		warnings.SetError("the webhook's certificate needs attention", err)
		return new(current)
	}
	promauto.With(registry).NewGaugeFunc(prometheus.GaugeOpts{
		Name: "topology_gate_certificate_expiry_timestamp_seconds", Help: "When the webhook's certificate ends.",
	}, func() float64 { return float64(reload().Leaf.NotAfter.Unix()) })
	return &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return reload(), nil }}, nil
}
