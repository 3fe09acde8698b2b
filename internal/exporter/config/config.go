// Package config turns flags, files and the environment into the exporter's settings. Start at the table in settings.go,
// which has every setting, and at Load, which fills it in.
package config

import (
	"crypto/tls"
	"path/filepath"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/exporter/accounting"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/nrt"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/nrt/fingerprint"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/support/choice"
)

const (
	defaultRoot       = "/etc/rte"
	defaultExtraFile  = "/etc/resource-topology-exporter/config.yaml"
	defaultKubeletDir = "/var/lib/kubelet"
)

// Config is every setting. The table in settings.go says what each means.
type Config struct {
	Kubeconfig string
	Debug      bool
	Verbosity  int

	NodeName           string
	NoPublish, OneShot bool
	OwnedByNode        bool
	ExposeTiming       bool
	LogTracking        bool
	DRADevices         bool

	SysfsRoot, Socket                   string
	KubeletDir, RelayDir                string
	KubeletConfigFile, KubeletConfigDir string
	Configz, KubeletCAFile              string
	KubeletSkipVerify                   bool
	TopologyPolicy                      node.TopologyPolicy
	TopologyScope                       node.Scope

	Scheduler                    nrt.Scheduler
	AnnotatePods                 bool
	Fingerprint                  bool
	Rule                         fingerprint.Rule
	StatusFile, StatusHistoryDir string

	Namespace         string
	ExcludedPods      []accounting.PodPattern
	ExcludedResources map[string][]corev1.ResourceName

	PollInterval, Heartbeat time.Duration
	NotifyFile              string
	TouchesPerUnit          int
	TouchUnit               time.Duration

	PodReadiness bool
	OwnPod       node.PodName
	ownContainer string

	HealthAddress string
	Metrics       Metrics

	PrintVersion bool
	Dump         DumpTarget
	// Warnings are about the settings themselves. They are kept here because the log is set up only after the settings are
	// read.
	Warnings []string

	extraFile string
	// These settings of upstream's exporter are accepted so that its manifests keep working. They have no effect.
	patchMode, excludeTerminalPods bool
	patchResync                    int
}

// Metrics are the settings of the metrics port.
type Metrics struct {
	Mode                                      MetricsMode
	Address                                   string
	Port                                      int
	CertsDir, CertFile, KeyFile, ClientCAFile string
	WantClientCert                            bool
	MinVersion                                uint16
	CipherSuites                              []uint16
}

// Path resolves the name of a certificate or key.
func (m Metrics) Path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(m.CertsDir, name)
}

// MetricsMode is how metrics are served.
type MetricsMode string

// The modes.
const (
	MetricsDisabled MetricsMode = "disabled"
	MetricsHTTP     MetricsMode = "http"
	MetricsTLS      MetricsMode = "httptls"
)

// Set stores a valid mode.
func (m *MetricsMode) Set(text string) error {
	return choice.Set(m, text, MetricsDisabled, MetricsHTTP, MetricsTLS)
}

// DumpTarget is where the effective settings are shown.
type DumpTarget string

// The targets.
const (
	DumpToStdout DumpTarget = "-"
	DumpAndExit  DumpTarget = ".andexit"
	DumpToLog    DumpTarget = ".log"
)

// Set stores a valid target.
func (d *DumpTarget) Set(text string) error {
	return choice.Set(d, text, DumpToStdout, DumpAndExit, DumpToLog)
}

func defaults() *Config {
	return &Config{
		Verbosity:      2,
		OwnedByNode:    true,
		SysfsRoot:      "/sys",
		Scheduler:      nrt.SchedulerPlugins,
		Fingerprint:    true,
		Rule:           fingerprint.Rule{Method: fingerprint.Exclusive, InformerMode: fingerprint.Dedicated, Generation: fingerprint.V035},
		PollInterval:   10 * time.Second,
		Heartbeat:      5 * time.Second,
		TouchesPerUnit: 1,
		TouchUnit:      time.Second,
		PodReadiness:   true,
		Metrics: Metrics{
			Mode: MetricsDisabled, Address: "0.0.0.0", Port: 2112, MinVersion: tls.VersionTLS12,
			CertsDir: "/etc/secrets/rte", CertFile: "tls.crt", KeyFile: "tls.key", ClientCAFile: "ca.crt",
		},
		extraFile:   defaultExtraFile,
		patchMode:   true,
		patchResync: 10,
	}
}
