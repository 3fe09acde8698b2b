{{- $kubelet := .Values.kubelet -}}
{{- $metrics := .Values.metrics -}}
# Settings are files, not arguments, so that `inspect` and `doctor` find them under `kubectl exec`.
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "rte.metadata" . | nindent 2 }}
data:
  config.yaml: |
    resourceMonitor:
      sysfsRoot: /host/sys
      podSetFingerprintMethod: {{ .Values.scheduler.fingerprintMethod }}
      refreshNodeResources: true
      {{- if .Values.dra.enabled }}
      draDevices: true
      {{- end }}
    scheduler:
      informerMode: {{ .Values.scheduler.informerMode }}
      generation: {{ .Values.scheduler.generation }}
      {{- if eq .Values.scheduler.name "kai" }}
      name: kai
      {{- end }}
      {{- if include "rte.annotatesPods" . }}
      annotatePods: true
      {{- end }}
    topologyExporter:
      podResourcesSocketPath: {{ print "unix://" (include "rte.socketDir" .) "/kubelet.sock" | quote }}
      {{- if .Values.relay.enabled }}
      relayDir: /run/relay
      {{- end }}
      {{- if $kubelet.configz.enabled }}
      kubeletConfigz: auto
      kubeletInsecureSkipTLSVerify: {{ $kubelet.configz.insecureSkipTLSVerify }}
      {{- if $kubelet.configz.caConfigMap }}
      kubeletCAFile: /etc/secrets/kubelet-ca/ca.crt
      {{- end }}
      {{- else if not .Values.relay.enabled }}
      {{- if $kubelet.configFile }}
      kubeletConfigFile: /host/kubelet-config
      {{- end }}
      {{- if $kubelet.configDir }}
      kubeletConfigDir: /host/kubelet-config.d
      {{- end }}
      {{- end }}
      notifyFilePath: /run/rte/notify
      podReadinessEnable: {{ .Values.readinessGates }}
      healthAddress: ":{{ .Values.healthPort }}"
      metricsMode: {{ $metrics.mode }}
      metricsPort: {{ $metrics.port }}
      {{- if $metrics.clientCAConfigMap }}
      metricsTLS:
        wantCliAuth: true
        clientCAFile: /etc/secrets/metrics-client-ca/ca.crt
      {{- end }}
  overrides.yaml: |
    {{- toYaml .Values.config | nindent 4 }}
  extra.yaml: |
    {{- pick .Values "resourceExclude" "podExclude" | toYaml | nindent 4 }}
