# No image is published: build one with `make image`, and name it here.
image:
  repository: localhost/resource-topology-exporter
  tag: dev
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Paths on the node. These suit kubeadm; distributions/ has a values file for each of the others.
kubelet:
  dir: /var/lib/kubelet
  # The kubelet's configuration, mounted as a single file, and its drop-in directory. Either may be "".
  configFile: /var/lib/kubelet/config.yaml
  configDir: ""
  # Ask the kubelet for its effective configuration, flags included, instead of mounting files.
  # Needs Kubernetes 1.33, for the nodes/configz permission.
  configz:
    enabled: false
    # A ConfigMap whose ca.crt signs the kubelets' serving certificates. Default: the cluster's CA.
    caConfigMap: ""
    insecureSkipTLSVerify: false
  # Mount all of `dir`, read-only. The exporter then counts what plain init containers hold, and hears the
  # kubelet's file events. It can then also read credentials there: see docs/security.md.
  mountDir: false
  # Subdirectories to hide when mountDir is set. Each must exist on the node, or the pod does not start.
  maskedDirs: [pods, pki, plugins]

# These must match the scheduler, or it never takes this exporter's numbers. See docs/install.md.
scheduler:
  informerMode: Dedicated  # or Shared
  generation: v0.35  # or master
  fingerprintMethod: with-exclusive-resources  # or all

# The node's directory with the file `notify`, such as /run/rte for the hook in deploy/hooks. It is mounted writable.
# With "", the file is private to the pod.
notifyHostDir: ""

# Also report health as the pod conditions PodresourcesFetched and NodeTopologyUpdated, with readiness gates.
readinessGates: false

# Resources to leave out, by node name or "*": {"*": [example.com/nic]}
resourceExclude: {}
# Pods whose holdings are offered as free: [{namespacePattern: "kube-*", namePattern: "*"}]
podExclude: []
# Any other key of the daemon's config file. It wins over what the chart sets: {topologyExporter: {sleepInterval: 30s}}
config: {}

healthPort: 8081

metrics:
  mode: http  # or httptls, or disabled
  port: 2112
  # For httptls: a kubernetes.io/tls Secret. With "", the certificate is self-signed.
  tlsSecret: ""
  # For httptls: require a client certificate signed by this ConfigMap's ca.crt.
  clientCAConfigMap: ""
  # These two need the Prometheus operator.
  serviceMonitor:
    enabled: false
    interval: 30s
    labels: {}
    tlsConfig: {}
  alerts:
    enabled: false
    labels: {}

# Let each exporter write only its own node's object. Needs Kubernetes 1.30.
admissionPolicy: true

# For example container_device_plugin_t, which may connect to the kubelet's socket.
seLinuxType: ""
# Create an OpenShift SecurityContextConstraints that admits this pod.
openShiftSCC: false

priorityClassName: system-node-critical
# Create a ResourceQuota for the priority class, where the cluster admits critical pods only under one.
priorityClassQuota: false

# The memory request covers a node of ten times the usual size: see docs/performance.md. The limit leaves room for
# `kubectl exec`. Keep requests below limits: a Guaranteed pod has its memory pinned to a zone.
resources:
  requests: {cpu: 10m, memory: 48Mi}
  limits: {memory: 256Mi}

maxUnavailable: 10%
nodeSelector: {kubernetes.io/os: linux}
tolerations: [{operator: Exists}]
affinity: {}
podLabels: {}
podAnnotations: {}
