{{- $monitor := .Values.metrics.serviceMonitor -}}
{{- if $monitor.enabled -}}
{{- if eq .Values.metrics.mode "disabled" -}}
{{- fail "metrics.serviceMonitor needs metrics.mode=http or httptls" -}}
{{- end -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "rte.metadata" . | nindent 2 }}
spec:
  clusterIP: None
  selector:
    {{- include "rte.labels" . | nindent 4 }}
  ports:
    - {name: metrics, port: {{ .Values.metrics.port }}, targetPort: metrics}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "rte.metadata" . | nindent 2 }}
    {{- with $monitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  # The alerts and the dashboard know the job by this label's value.
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      {{- include "rte.labels" . | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ $monitor.interval }}
      scheme: {{ eq .Values.metrics.mode "httptls" | ternary "https" "http" }}
      {{- with $monitor.tlsConfig }}
      tlsConfig:
        {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}
