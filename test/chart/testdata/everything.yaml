# Turns on every option that the defaults and the distributions leave off.
imagePullSecrets: [{name: registry}]
kubelet:
  configz: {enabled: true, caConfigMap: kubelet-ca}
dra: {enabled: true}
scheduler: {informerMode: Shared, generation: master, fingerprintMethod: all}
notifyHostDir: /run/rte
readinessGates: true
resourceExclude: {"*": [example.com/nic]}
podExclude: [{namespacePattern: "kube-*", namePattern: "*"}]
config:
  topologyExporter: {sleepInterval: 37s}
metrics:
  mode: httptls
  tlsSecret: metrics-tls
  clientCAConfigMap: prometheus-ca
  serviceMonitor:
    enabled: true
    labels: {release: prometheus}
    tlsConfig: {serverName: exporter}
  alerts:
    enabled: true
    labels: {release: prometheus}
maxUnavailable: 3
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms: [{matchExpressions: [{key: numa, operator: Exists}]}]
podLabels: {team: platform}
podAnnotations: {example.com/note: text}
networkPolicy:
  enabled: true
  metricsFrom: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}]
