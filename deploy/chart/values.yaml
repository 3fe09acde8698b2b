# Build the image with `make image`, and name it here.
image:
  repository: localhost/resource-topology-exporter
  tag: v0.3.0
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Paths on the node. These suit kubeadm; distributions/ has a values file for each of the others.
kubelet:
  dir: /var/lib/kubelet
  # The device manager keeps its checkpoint here even where `dir` is elsewhere.
  devicePluginsDir: /var/lib/kubelet/device-plugins
  # What the kubelet's --config and --config-dir name. Either may be "". With configDir "", the relay looks in
  # /etc/kubernetes/kubelet.conf.d, and what it finds there counts only if the kubelet uses that directory.
  configFile: /var/lib/kubelet/config.yaml
  configDir: ""
  # Ask the kubelet for its effective configuration, instead of reading its files and its command line.
  # Needs Kubernetes 1.33, for the nodes/configz permission.
  configz:
    enabled: false
    # A ConfigMap whose ca.crt signs the kubelets' serving certificates. Default: the cluster's CA.
    caConfigMap: ""
    insecureSkipTLSVerify: false

# A second container, with no token and no port, that copies the kubelet's state files and configuration for the
# exporter. Without it, the CPUs and devices that init containers hold are offered as free.
relay:
  enabled: true
  # The copies count towards its memory. They usually take a few KiB, and 272 MiB at the most.
  resources:
    requests: {cpu: 5m, memory: 16Mi}
    limits: {memory: 320Mi}
  # It must be allowed to read the kubelet's directory. With "", it is spc_t if seLinuxType below is set.
  seLinuxType: ""

# These must match the scheduler, or it never takes this exporter's numbers. See docs/install.md.
scheduler:
  name: scheduler-plugins  # or kai
  # Annotate each pod with its zones, which needs the permission to patch pods. With null, it is on for kai only.
  annotatePods: null
  # The next three are for scheduler-plugins.
  informerMode: Dedicated  # or Shared
  generation: v0.35  # or master
  fingerprintMethod: with-exclusive-resources  # or all

# Keep a pod from being bound to a node whose kubelet would reject it, under any scheduler. See docs/gate.md.
gate:
  # This registers a webhook on every binding. It fails open, except where failClosed says otherwise.
  enabled: false
  # Of the webhook. They prefer different nodes, and a disruption budget keeps one running.
  replicas: 2
  # Send the pods of these schedulers to a node where a zone has room, once the webhook has refused them elsewhere.
  steering:
    # With null it follows scheduler.enabled, so that beside KAI or scheduler-plugins the gate cannot change a pod.
    enabled: null
    schedulers: [default-scheduler]
  # Evict pods of a lower priority to make room in a zone, for the steered schedulers and the one below.
  preemption:
    enabled: true
  # These never retry a refused binding, so their pods pass unjudged. YuniKorn does so up to 1.9.
  unjudgedSchedulers: [yunikorn]
  # A stock kube-scheduler that asks the gate first, for the pods that name it. Leave it out with KAI or scheduler-plugins.
  scheduler:
    enabled: true
    name: topology-gate
    # With "", the tag is the cluster's version at the last install or upgrade.
    image: {repository: registry.k8s.io/kube-scheduler, tag: ""}
    # Such as [--feature-gates=DynamicResourceAllocation=true], which a cluster that uses DRA needs before 1.34.
    extraArgs: []
    resources:
      requests: {cpu: 50m, memory: 128Mi}
  # How long to wait for a node's first object, or for the API server, before letting pods through unjudged.
  patience: 30s
  # A label selector. Only the bindings in these namespaces are judged.
  namespaceSelector: {}
  # No pod is bound in the namespaces that this label selector picks while no gate answers. With {}, there are none.
  failClosed:
    namespaceSelector: {}
  # For a control plane that cannot reach the pod network. It needs two ports that are free on the nodes.
  hostNetwork: false
  # The firewalls of managed clusters let the API server reach this port, since the kubelet has it.
  # With hostNetwork, 10250 stands for 10271.
  webhookPort: 10250
  # With hostNetwork, 8081 stands for 10272.
  healthPort: 8081
  # With none of the next four, the chart makes the webhook's certificate.
  # A kubernetes.io/tls Secret for RELEASE-gate.NAMESPACE.svc, and the PEM of its CA.
  tlsSecret: ""
  caBundle: ""
  # Have cert-manager issue and renew it: from issuerRef, or with {} from a self-signed Issuer.
  certManager:
    enabled: false
    issuerRef: {}
  # Have OpenShift's service CA issue and renew it.
  openShiftServiceCA: false
  # The limit covers 5,000 nodes and 100,000 Pods: see docs/performance.md.
  resources:
    requests: {cpu: 100m, memory: 64Mi}
    limits: {memory: 768Mi}
  priorityClassName: system-cluster-critical
  nodeSelector: {kubernetes.io/os: linux}
  tolerations: []
  affinity: {}
  podLabels: {}
  podAnnotations: {}

# Show the devices of Dynamic Resource Allocation by zone. It needs the permission to read ResourceSlices.
dra:
  enabled: false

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

# Refuse the exporter's pod all traffic but to DNS and these ports, and from those who may read its metrics.
networkPolicy:
  enabled: false
  # NetworkPolicy peers: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}]
  metricsFrom: []
  # The API server's, as `kubectl get endpointslice kubernetes` shows it. With kubelet.configz, 10250 is added.
  egressPorts: [443, 6443]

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
