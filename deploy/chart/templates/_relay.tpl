{{/* The relay's arguments and mounts. Each of the node's directories is mounted at its own path under /host. */}}
{{- define "rte.relay" -}}
{{- $kubelet := .Values.kubelet -}}
{{- $kubeletDir := clean $kubelet.dir -}}
{{- $pluginsDir := clean $kubelet.devicePluginsDir -}}
{{- $configDir := $kubelet.configDir | default "/etc/kubernetes/kubelet.conf.d" | clean -}}
{{- $dirs := list (dict "name" "kubelet" "path" $kubeletDir "type" "Directory") (dict "name" "device-plugins" "path" $pluginsDir "type" "DirectoryOrCreate") -}}
args:
  - --out=/run/relay
  - --root=/host
  - {{ print "--kubelet-dir=" $kubeletDir | quote }}
  - {{ print "--device-plugins-dir=" $pluginsDir | quote }}
  {{- if not $kubelet.configz.enabled }}
  {{- with $kubelet.configFile }}
  {{- /* Its directory, since a mount of the file would not show a replacement by rename. */}}
  {{- $dirs = append $dirs (dict "name" "config-file" "path" (dir .) "type" "Directory") }}
  - {{ print "--config-file=" (clean .) | quote }}
  {{- end }}
  {{- $dirs = append $dirs (dict "name" "config-dir" "path" $configDir "type" "DirectoryOrCreate") }}
  - {{ print "--config-dir=" $configDir | quote }}
  - --proc-dir=/proc
  {{- end }}
mounts:
  {{- $mounted := list }}
  {{- range $dir := $dirs }}
  {{- $covered := false }}
  {{- range $mounted }}{{ $covered = or $covered (hasPrefix (print . "/") (print $dir.path "/")) }}{{ end }}
  {{- if not $covered }}
  {{- $mounted = append $mounted $dir.path }}
  # Without propagation a mount would keep other pods' volumes busy after they end.
  - name: relay-{{ $dir.name }}
    path: {{ print "/host" $dir.path | quote }}
    propagation: HostToContainer
    source: {hostPath: {path: {{ quote $dir.path }}, type: {{ $dir.type }}}}
  {{- end }}
  {{- end }}
  {{- if not $kubelet.configz.enabled }}
  # For the kubelet's command line. hostPID would show the node's processes to the exporter too.
  - name: relay-proc
    path: /host/proc
    recursiveReadOnly: IfPossible
    source: {hostPath: {path: /proc, type: Directory}}
  {{- end }}
  # The exporter's mounts define this volume.
  - {name: relay, path: /run/relay, writable: true}
{{- end }}
