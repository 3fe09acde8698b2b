{{- if (.Values.gate).enabled -}}
{{- $monitor := .Values.metrics.serviceMonitor -}}
{{- if $monitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "gate.metadata" . | nindent 2 }}
    {{- with $monitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  # The alerts know the job by this label's value.
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      app.kubernetes.io/name: topology-gate
      app.kubernetes.io/instance: {{ .Release.Name }}
  endpoints:
    - {port: metrics, interval: {{ $monitor.interval }}}
{{- end }}
{{- if .Values.metrics.alerts.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "gate.metadata" . | nindent 2 }}
    {{- with .Values.metrics.alerts.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  {{- .Files.Get "files/gate-alerts.yaml" | nindent 2 }}
{{- end }}
{{- end }}
