package config

import "math"

// setting ties a flag, a config key and an environment variable to one value. Any of the three may be absent.
type setting struct {
	flag, key, env string
	value          value
	help           string
}

const needless = "accepted for compatibility and needless here: "

func (c *Config) settings() []setting {
	m := &c.Metrics
	return []setting{
		{"kubeconfig", "global.kubeconfig", "", textValue(&c.Kubeconfig),
			"path of a kubeconfig; by default kubectl's, else the pod's service account"},
		{"debug", "global.debug", "", boolValue(&c.Debug), "the same as -v=4"},
		{"v", "global.verbose", "", intValue(&c.Verbosity, 0, math.MaxInt32), "log verbosity; 4 adds each write"},

		{"hostname", "nrtUpdater.hostname", "NODE_NAME", checkedText(&c.NodeName, checkNodeName), "the node's name; by default the host's"},
		{"no-publish", "nrtUpdater.noPublish", "", boolValue(&c.NoPublish), "print the object instead of writing it; needs no API server"},
		{"oneshot", "nrtUpdater.oneShot", "", boolValue(&c.OneShot), "publish once and exit, with status 1 if that failed"},
		{"patch-mode", "nrtUpdater.patchMode", "", boolValue(&c.patchMode), needless + "an update costs the API server less than a patch"},
		{"patch-resync", "nrtUpdater.patchResync", "", intValue(&c.patchResync, math.MinInt32, math.MaxInt32),
			needless + "every write is whole"},

		{"watch-namespace", "resourceMonitor.namespace", "", textValue(&c.Namespace),
			"count only this namespace's pods, and offer what the others hold"},
		{"sysfs", "resourceMonitor.sysfsRoot", "", textValue(&c.SysfsRoot), "where sysfs is mounted"},
		{"pods-fingerprint", "resourceMonitor.podSetFingerprint", "", boolValue(&c.Fingerprint), "publish the pod fingerprint"},
		{"pods-fingerprint-method", "resourceMonitor.podSetFingerprintMethod", "",
			enumValue(&c.Rule.Method, c.Rule.Method.Set), "which pods are hashed: all or with-exclusive-resources"},
		{"pods-fingerprint-status-file", "resourceMonitor.podSetFingerprintStatusFile", "PFP_STATUS_FILE",
			textValue(&c.StatusFile), "keep the hashed pods in this file, as JSON"},
		{"", "", "PFP_STATUS_DUMP", textValue(&c.StatusHistoryDir),
			"keep the last ten such statuses in this directory, in a file named after the node with dots as underscores"},
		{"dra-devices", "resourceMonitor.draDevices", "", boolValue(&c.DRADevices),
			"show the devices of DRA drivers by zone in inspect and the metrics; needs list and watch on resourceslices"},
		{"expose-timing", "resourceMonitor.exposeTiming", "", boolValue(&c.ExposeTiming),
			"annotate writes with the poll interval and the time slept"},
		{"refresh-node-resources", "resourceMonitor.refreshNodeResources", "", boolValue(&c.LogTracking),
			needless + "allocatable is read whenever it can have changed"},
		{"exclude-terminal-pods", "resourceMonitor.excludeTerminalPods", "", boolValue(&c.excludeTerminalPods),
			needless + "finished pods never count, given Pod objects"},

		{"sleep-interval", "topologyExporter.sleepInterval", "", durationValue(&c.PollInterval), "the poll interval; 0 stops polling"},
		{"heartbeat-interval", "topologyExporter.heartbeatInterval", "", durationValue(&c.Heartbeat),
			"how often the idle cluster as a whole writes an object; 0 turns that off"},
		{"notify-file", "topologyExporter.notifyFilePath", "", textValue(&c.NotifyFile),
			"publish when this file is touched; it is created if missing"},
		{"max-events-per-second", "topologyExporter.maxEventPerTimeUnit", "", intValue(&c.TouchesPerUnit, 0, math.MaxInt32),
			"limit on writes that only acknowledge a touch; 0 lifts it"},
		{"", "topologyExporter.timeUnitToLimitEvents", "", durationValue(&c.TouchUnit), "the time that this limit is for"},
		{"kubelet-dir", "topologyExporter.kubeletDir", "", textValue(&c.KubeletDir),
			"the kubelet's directory; by default found from the socket or the config file, else " + defaultKubeletDir},
		{"relay-dir", "topologyExporter.relayDir", "", textValue(&c.RelayDir),
			"the directory that kubelet-relay writes; the state files, configuration and flags are then read there"},
		{"podresources-socket", "topologyExporter.podResourcesSocketPath", "", checkedText(&c.Socket, checkSocket),
			"path or unix:// URL; by default pod-resources/kubelet.sock in the kubelet's directory"},
		{"kubelet-config-file", "topologyExporter.kubeletConfigFile", "", textValue(&c.KubeletConfigFile),
			"the kubelet's configuration or a saved /configz reply; by default config.yaml in the kubelet's directory"},
		{"kubelet-config-dir", "topologyExporter.kubeletConfigDir", "", textValue(&c.KubeletConfigDir),
			"the kubelet's drop-in directory; by default the config file's path plus .d, if that exists"},
		{"kubelet-configz", "topologyExporter.kubeletConfigz", "", checkedText(&c.Configz, checkConfigz),
			"read the kubelet's live /configz instead of files: an https URL, or auto for the Node's address"},
		{"kubelet-ca-file", "topologyExporter.kubeletCAFile", "", textValue(&c.KubeletCAFile),
			"the CA of the kubelet's serving certificate; by default the cluster's"},
		{"kubelet-insecure-skip-tls-verify", "topologyExporter.kubeletInsecureSkipTLSVerify", "",
			boolValue(&c.KubeletSkipVerify), "send the token to /configz without verifying the kubelet's certificate"},
		{"topology-manager-policy", policyKey, "TOPOLOGY_MANAGER_POLICY", enumValue(&c.TopologyPolicy, c.TopologyPolicy.Set),
			"override the kubelet's: none, best-effort, restricted or single-numa-node"},
		{"topology-manager-scope", scopeKey, "TOPOLOGY_MANAGER_SCOPE", enumValue(&c.TopologyScope, c.TopologyScope.Set),
			"override the kubelet's: container or pod"},
		{"podreadiness", "topologyExporter.podReadinessEnable", "", boolValue(&c.PodReadiness),
			"set the conditions PodresourcesFetched and NodeTopologyUpdated on the exporter's own pod"},
		{"add-nrt-owner", "topologyExporter.addNRTOwnerEnable", "", boolValue(&c.OwnedByNode), "make the Node the object's owner"},
		{"reference-container", referenceKey, "", referenceValue(c), "the exporter's own namespace/pod/container, for --podreadiness"},
		{"", "", "REFERENCE_NAMESPACE", unlessSet(&c.OwnPod.Namespace), "its first part"},
		{"", "", "REFERENCE_POD_NAME", unlessSet(&c.OwnPod.Name), "its second part"},
		{"", "", "REFERENCE_CONTAINER_NAME", unlessSet(&c.ownContainer), "its third part, which is not used"},
		{"health-address", "topologyExporter.healthAddress", "", checkedText(&c.HealthAddress, checkAddress),
			"serve /healthz and /readyz on this host:port"},

		{"metrics-mode", "topologyExporter.metricsMode", "", enumValue(&m.Mode, m.Mode.Set), "disabled, http or httptls"},
		{"metrics-port", "topologyExporter.metricsPort", "METRICS_PORT", intValue(&m.Port, 0, math.MaxUint16), "the port of /metrics"},
		{"metrics-ip", "topologyExporter.metricsAddress", "METRICS_ADDRESS", textValue(&m.Address), "the address of /metrics"},
		{"metrics-certs-dir", "topologyExporter.metricsTLS.certsDir", "", textValue(&m.CertsDir),
			"the directory of the certificate, key and client CA"},
		{"metrics-cert-file", "topologyExporter.metricsTLS.certFile", "", textValue(&m.CertFile),
			"the serving certificate; a self-signed one is used while it is missing"},
		{"metrics-key-file", "topologyExporter.metricsTLS.keyFile", "", textValue(&m.KeyFile), "the serving certificate's key"},
		{"metrics-want-cli-auth", "topologyExporter.metricsTLS.wantCliAuth", "", boolValue(&m.WantClientCert),
			"require a client certificate that the client CA signed"},
		{"metrics-client-ca-file", "topologyExporter.metricsTLS.clientCAFile", "", textValue(&m.ClientCAFile), "the client CA"},
		{"metrics-tls-min-version", "topologyExporter.metricsTLS.minTLSVersion", "", tlsVersionValue(&m.MinVersion),
			"VersionTLS10 to VersionTLS13"},
		{"metrics-tls-cipher-suites", "topologyExporter.metricsTLS.cipherSuites", "", cipherSuitesValue(&m.CipherSuites),
			"IANA names of the suites for TLS 1.2 and below; by default Go's"},

		{"scheduler", "scheduler.name", "", enumValue(&c.Scheduler, c.Scheduler.Set),
			"who reads the object: scheduler-plugins, or kai, for which the fingerprint and the heartbeat are off unless set"},
		{"annotate-pods", "scheduler.annotatePods", "", boolValue(&c.AnnotatePods),
			"annotate each pod with what it holds on each zone, which the KAI Scheduler needs"},
		{"scheduler-informer-mode", "scheduler.informerMode", "", enumValue(&c.Rule.InformerMode, c.Rule.InformerMode.Set),
			"the scheduler's cache.informerMode: Dedicated or Shared"},
		{"scheduler-generation", "scheduler.generation", "", enumValue(&c.Rule.Generation, c.Rule.Generation.Set),
			"v0.35 for scheduler-plugins through that release, or master for builds since July 2026"},

		{"config", "", "", textValue(&c.extraFile), "the extra file, with exclusion lists and the kubelet's policy; it may be absent"},
		{"dump-config", "", "", enumValue(&c.Dump, c.Dump.Set),
			"show the effective settings as YAML: - on stdout, .andexit there and then exit, .log in the log"},
		{"version", "", "", boolValue(&c.PrintVersion), "print the version and exit"},
	}
}
