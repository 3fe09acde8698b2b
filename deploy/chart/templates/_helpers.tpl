{{- define "rte.labels" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name }}
{{- end }}

{{- define "rte.clusterMetadata" -}}
name: {{ .Release.Name }}
labels:
  {{- include "rte.labels" . | nindent 2 }}
{{- end }}

{{/* Ends inside the labels, so that a template can add its own. */}}
{{- define "rte.metadata" -}}
namespace: {{ .Release.Namespace }}
{{ include "rte.clusterMetadata" . }}
{{- end }}

{{- define "rte.user" -}}
system:serviceaccount:{{ .Release.Namespace }}:{{ .Release.Name }}
{{- end }}

{{- define "rte.subjects" -}}
subjects:
  - kind: ServiceAccount
    name: {{ .Release.Name }}
    namespace: {{ .Release.Namespace }}
{{- end }}
