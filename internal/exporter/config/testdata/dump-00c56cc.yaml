global:
  kubeconfig: ""
  debug: false
  verbose: 2
nrtUpdater:
  hostname: worker-1
  noPublish: false
  oneShot: false
  patchMode: true
  patchResync: 10
resourceMonitor:
  namespace: ""
  sysfsRoot: /sys
  podSetFingerprint: true
  podSetFingerprintMethod: with-exclusive-resources
  podSetFingerprintStatusFile: ""
  draDevices: false
  exposeTiming: false
  refreshNodeResources: false
  excludeTerminalPods: false
  resourceExclude:
    worker-1:
      - example.com/gpu
topologyExporter:
  sleepInterval: 30s
  heartbeatInterval: 5s
  notifyFilePath: ""
  maxEventPerTimeUnit: 1
  timeUnitToLimitEvents: 1s
  kubeletDir: /var/lib/kubelet
  relayDir: ""
  podResourcesSocketPath: /var/lib/kubelet/pod-resources/kubelet.sock
  kubeletConfigFile: /var/lib/kubelet/config.yaml
  kubeletConfigDir: ""
  kubeletConfigz: ""
  kubeletCAFile: ""
  kubeletInsecureSkipTLSVerify: false
  topologyManagerPolicy: restricted
  topologyManagerScope: ""
  podReadinessEnable: true
  addNRTOwnerEnable: true
  referenceContainer: rte/exporter-x7k2p/exporter
  healthAddress: ""
  metricsMode: httptls
  metricsPort: 2112
  metricsAddress: 0.0.0.0
  metricsTLS:
    certsDir: /etc/secrets/rte
    certFile: tls.crt
    keyFile: tls.key
    wantCliAuth: false
    clientCAFile: ca.crt
    minTLSVersion: VersionTLS12
    cipherSuites: TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256
  podExclude:
    - namespacePattern: kube-*
      namePattern: '*'
scheduler:
  name: scheduler-plugins
  annotatePods: false
  informerMode: Dedicated
  generation: v0.35
