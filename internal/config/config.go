// Package config turns flags, files and the environment into the exporter's settings.
package config

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/accounting"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/consumer"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/consumer/fingerprint"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/node"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/relay/volume"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/source"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/source/kube"
	"github.com/resourcetopologyexporter/resource-topology-exporter/internal/source/kubeletconfig"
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

	Scheduler                    consumer.Scheduler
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
	// Warnings are about the settings themselves. They wait here until there is a log.
	Warnings []string

	extraFile string
	// Upstream's settings that this design has no use for.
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
		Scheduler:      consumer.SchedulerPlugins,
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

// complete fills in the defaults that depend on other settings, and checks what no single setting can.
func (c *Config) complete() error {
	if c.NodeName == "" {
		host, err := os.Hostname()
		if err != nil {
			return fmt.Errorf("find the node's name, which --hostname can give: %w", err)
		}
		c.NodeName = host
	}
	// The kubelet does the same to its own.
	c.NodeName = strings.ToLower(strings.TrimSpace(c.NodeName))
	if c.TouchUnit == 0 {
		return errors.New("topologyExporter.timeUnitToLimitEvents must be longer than 0")
	}
	c.Socket = strings.TrimPrefix(c.Socket, "unix://")
	c.KubeletDir = cmp.Or(c.KubeletDir, c.inferKubeletDir())
	c.Socket = cmp.Or(c.Socket, filepath.Join(c.KubeletDir, "pod-resources", "kubelet.sock"))
	c.KubeletConfigFile = cmp.Or(c.KubeletConfigFile, c.defaultKubeletConfigFile())
	// The copies are laid out as the kubelet's directory is, and stand in for it from here on.
	c.KubeletDir = cmp.Or(c.RelayDir, c.KubeletDir)
	if c.Debug {
		c.Verbosity = max(c.Verbosity, 4)
	}
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		if slices.Contains(c.Exclusions().ExcludedResources, name) && c.Scheduler.NeedsEveryResource() {
			c.Warnings = append(c.Warnings, fmt.Sprintf("resourceExclude lists %s: the scheduler rejects every pod that requests it on this node", name))
		}
	}
	return nil
}

func (c *Config) inferKubeletDir() string {
	if dir := filepath.Dir(c.Socket); filepath.Base(dir) == "pod-resources" {
		return filepath.Dir(dir)
	}
	if dir := filepath.Dir(c.KubeletConfigFile); c.KubeletConfigFile != "" {
		if _, err := os.Stat(filepath.Join(dir, string(node.CPUFile))); err == nil {
			return dir
		}
	}
	return defaultKubeletDir
}

func (c *Config) defaultKubeletConfigFile() string {
	return filepath.Join(c.KubeletDir, "config.yaml")
}

// Exclusions returns what this node leaves out of its numbers.
func (c *Config) Exclusions() accounting.Exclusions {
	return accounting.Exclusions{
		Namespace:         c.Namespace,
		ExcludedPods:      c.ExcludedPods,
		ExcludedResources: slices.Concat(c.ExcludedResources["*"], c.ExcludedResources[c.NodeName]),
	}
}

// Profile returns the settings that shape the object for its scheduler.
func (c *Config) Profile() consumer.Profile {
	return consumer.Profile{Scheduler: c.Scheduler, Fingerprint: c.Fingerprint, Rule: c.Rule}
}

// CheckRelay returns a function that tells why the relay's copies are out of date, or nil if there is no relay.
func (c *Config) CheckRelay() func() error {
	if c.RelayDir == "" {
		return nil
	}
	return func() error { return volume.Check(c.RelayDir) }
}

// Scan returns the options of a scanner. api may be nil, unless /configz is to be read.
func (c *Config) Scan(api *kube.Client) (source.Options, error) {
	options := source.Options{
		Socket: c.Socket, SysfsRoot: c.SysfsRoot, KubeletDir: c.KubeletDir, CheckRelay: c.CheckRelay(),
		Policy: source.PolicySources{
			Topology: c.TopologyPolicy, Scope: c.TopologyScope, ConfigzURL: c.Configz, RelayDir: c.RelayDir,
			Files: kubeletconfig.Files{Main: c.KubeletConfigFile, MainOptional: c.KubeletConfigFile == c.defaultKubeletConfigFile(), DropIns: c.KubeletConfigDir},
		},
	}
	if c.Configz == "" {
		return options, nil
	}
	if api == nil {
		return options, fmt.Errorf("--kubelet-configz needs credentials: %w", kube.ErrNoConfig)
	}
	var err error
	options.Policy.Configz, err = kubeletconfig.NewConfigz(api.Config, c.KubeletCAFile, c.KubeletSkipVerify)
	return options, err
}
