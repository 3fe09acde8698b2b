{{/* Every mount, once: its volume's name and source, its path in the container, and its options. */}}
{{- define "rte.mounts" -}}
{{- $kubelet := .Values.kubelet -}}
mounts:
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
  {{- if $kubelet.mountDir }}
  # Without propagation this mount would keep other pods' volumes busy after they end.
  - name: kubelet
    path: /host/kubelet
    propagation: HostToContainer
    source: {hostPath: {path: {{ quote $kubelet.dir }}, type: Directory}}
  {{- range $i, $dir := $kubelet.maskedDirs }}
  - name: mask-{{ $i }}
    path: /host/kubelet/{{ $dir }}
    source: {emptyDir: {}}
  {{- end }}
  {{- else }}
  # The directory, because the kubelet replaces the socket when it restarts.
  - name: pod-resources
    path: /host/kubelet/pod-resources
    source: {hostPath: {path: {{ clean (print $kubelet.dir "/pod-resources") | quote }}, type: Directory}}
  {{- end }}
  {{- if $kubelet.configz.enabled }}
  {{- with $kubelet.configz.caConfigMap }}
  - name: kubelet-ca
    path: /etc/secrets/kubelet-ca
    source: {configMap: {name: {{ quote . }}}}
  {{- end }}
  {{- else }}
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
