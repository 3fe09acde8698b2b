{{/* Every mount of the exporter, once: its volume's name and source, its path in the container, and its options. */}}
{{- define "rte.mounts" -}}
{{- $kubelet := .Values.kubelet -}}
mounts:
  # What Kubernetes would mount by itself, but into every container of the pod.
  - name: token
    path: /var/run/secrets/kubernetes.io/serviceaccount
    source:
      projected:
        sources:
          - serviceAccountToken: {path: token}
          - configMap: {name: kube-root-ca.crt, items: [{key: ca.crt, path: ca.crt}]}
          - downwardAPI: {items: [{path: namespace, fieldRef: {fieldPath: metadata.namespace}}]}
  - name: config
    path: /etc/rte/daemon
    source:
      configMap:
        name: {{ .Release.Name }}
        items:
          - {key: config.yaml, path: config.yaml}
          - {key: overrides.yaml, path: config.yaml.d/overrides.yaml}
  - name: extra-config
    path: /etc/resource-topology-exporter
    source:
      configMap:
        name: {{ .Release.Name }}
        items: [{key: extra.yaml, path: config.yaml}]
  # Not all of /sys: the cgroup tree mounted below it would come along, and stay writable.
  - name: sys-devices
    path: /host/sys/devices
    source: {hostPath: {path: /sys/devices, type: Directory}}
  - name: sys-kernel-mm
    path: /host/sys/kernel/mm
    source: {hostPath: {path: /sys/kernel/mm, type: Directory}}
  # The directory, because the kubelet replaces the socket when it restarts.
  - name: pod-resources
    path: {{ include "rte.socketDir" . | quote }}
    source: {hostPath: {path: {{ include "rte.socketDir" . | quote }}, type: Directory}}
  {{- if .Values.relay.enabled }}
  # There is room for three state files of the largest size, and for one more that is being copied.
  - name: relay
    path: /run/relay
    source: {emptyDir: {medium: Memory, sizeLimit: 272Mi}}
  {{- end }}
  {{- if $kubelet.configz.enabled }}
  {{- with $kubelet.configz.caConfigMap }}
  - name: kubelet-ca
    path: /etc/secrets/kubelet-ca
    source: {configMap: {name: {{ quote . }}}}
  {{- end }}
  {{- else if not .Values.relay.enabled }}
  {{- with $kubelet.configFile }}
  - name: kubelet-config
    path: /host/kubelet-config
    source: {hostPath: {path: {{ quote . }}, type: File}}
  {{- end }}
  {{- with $kubelet.configDir }}
  - name: kubelet-config-dir
    path: /host/kubelet-config.d
    source: {hostPath: {path: {{ quote . }}, type: DirectoryOrCreate}}
  {{- end }}
  {{- end }}
  - name: notify
    path: /run/rte
    writable: true
    {{- with .Values.notifyHostDir }}
    source: {hostPath: {path: {{ quote . }}, type: DirectoryOrCreate}}
    {{- else }}
    source: {emptyDir: {medium: Memory, sizeLimit: 1Mi}}
    {{- end }}
  {{- with .Values.metrics.tlsSecret }}
  - name: metrics-tls
    path: /etc/secrets/rte
    source: {secret: {secretName: {{ quote . }}}}
  {{- end }}
  {{- with .Values.metrics.clientCAConfigMap }}
  - name: metrics-client-ca
    path: /etc/secrets/metrics-client-ca
    source: {configMap: {name: {{ quote . }}}}
  {{- end }}
{{- end }}

{{/* It is mounted at the node's own path, which messages then give. */}}
{{- define "rte.socketDir" -}}
{{ print .Values.kubelet.dir "/pod-resources" | clean }}
{{- end }}

{{- define "rte.volumeMounts" -}}
volumeMounts:
  {{- range . }}
  - name: {{ .name }}
    mountPath: {{ quote .path }}
    readOnly: {{ not .writable }}
    {{- with .propagation }}
    mountPropagation: {{ . }}
    {{- end }}
    {{- with .recursiveReadOnly }}
    recursiveReadOnly: {{ . }}
    {{- end }}
  {{- end }}
{{- end }}
