{{/* Not the exporter's name, or its selectors would pick the gate's pod too. */}}
{{- define "gate.labels" -}}
app.kubernetes.io/name: topology-gate
app.kubernetes.io/instance: {{ .Release.Name }}
app.kubernetes.io/component: gate
{{- end }}

{{- define "gate.name" -}}
{{ .Release.Name }}-gate
{{- end }}

{{- define "gate.clusterMetadata" -}}
name: {{ include "gate.name" . }}
labels:
  {{- include "gate.labels" . | nindent 2 }}
{{- end }}

{{/* Ends inside the labels, so that a template can add its own. */}}
{{- define "gate.metadata" -}}
namespace: {{ .Release.Namespace }}
{{ include "gate.clusterMetadata" . }}
{{- end }}

{{- define "gate.subjects" -}}
subjects:
  - kind: ServiceAccount
    name: {{ include "gate.name" . }}
    namespace: {{ .Release.Namespace }}
{{- end }}

{{- define "gate.securityContext" -}}
securityContext:
  runAsNonRoot: true
  {{- if not .Values.openShiftSCC }}
  runAsUser: 65532
  runAsGroup: 65532
  {{- end }}
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
  readOnlyRootFilesystem: true
  seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "gate.schedulerConfig" -}}
{{- $config := .Files.Get "files/scheduler.yaml" | fromYaml }}
{{- $_ := set (first $config.profiles) "schedulerName" (required "gate.scheduler.name is empty" .Values.gate.scheduler.name) }}
{{- /* An upgrade starts the new pod before it ends the old one. */}}
{{- $_ = set $config "leaderElection" (dict "leaderElect" true "resourceName" (include "gate.name" .) "resourceNamespace" .Release.Namespace) }}
{{- toYaml $config }}
{{- end }}

{{/*
The webhook's certificate, as YAML: ca, cert and key in base64, and notAfter in seconds. It lasts ten years.
An upgrade keeps it, unless it is in its last year. It is made once for all templates.
*/}}
{{- define "gate.certificate" -}}
{{- if not (hasKey . "gateCertificate") }}
  {{- $days := 3650 }}
  {{- $now := now | unixEpoch | int64 }}
  {{- $stored := lookup "v1" "Secret" .Release.Namespace (include "gate.name" .) }}
  {{- $notAfter := dig "metadata" "annotations" "resource-topology-exporter/not-after" "0" $stored | int64 }}
  {{- if gt $notAfter (add $now (mul 365 86400)) }}
    {{- $data := $stored.data }}
    {{- $_ := set . "gateCertificate" (dict "ca" (get $data "ca.crt") "cert" (get $data "tls.crt") "key" (get $data "tls.key") "notAfter" (toString $notAfter)) }}
  {{- else }}
    {{- $host := printf "%s.%s.svc" (include "gate.name" .) .Release.Namespace }}
    {{- $ca := genCA "topology-gate-ca" $days }}
    {{- $pair := genSignedCert "topology-gate" nil (list $host) $days $ca }}
    {{- $_ := set . "gateCertificate" (dict "ca" (b64enc $ca.Cert) "cert" (b64enc $pair.Cert) "key" (b64enc $pair.Key) "notAfter" (add $now (mul $days 86400) | toString)) }}
  {{- end }}
{{- end }}
{{- toYaml .gateCertificate }}
{{- end }}
