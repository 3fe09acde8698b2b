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

{{/* The argument is the SELinux type, or "". */}}
{{- define "rte.securityContext" -}}
securityContext:
  # The kubelet's socket and state files belong to root; no capability is needed.
  runAsUser: 0
  runAsGroup: 0
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
  readOnlyRootFilesystem: true
  seccompProfile: {type: RuntimeDefault}
  {{- with . }}
  seLinuxOptions: {type: {{ quote . }}, level: s0}
  {{- end }}
{{- end }}

{{/* Not empty if the exporter annotates pods. */}}
{{- define "rte.annotatesPods" -}}
{{- $scheduler := .Values.scheduler }}
{{- if kindIs "bool" $scheduler.annotatePods | ternary $scheduler.annotatePods (eq $scheduler.name "kai") }}true{{ end }}
{{- end }}
