{{/* Not the exporter's name, or its selectors would pick the gate's pod too. */}}
{{- define "gate.labels" -}}
app.kubernetes.io/name: topology-gate
app.kubernetes.io/instance: {{ .Release.Name }}
app.kubernetes.io/component: gate
{{- end }}

{{/* Not the webhook's component, or its Service and its Deployment would pick the scheduler's pod too. */}}
{{- define "gate.schedulerLabels" -}}
app.kubernetes.io/name: topology-gate
app.kubernetes.io/instance: {{ .Release.Name }}
app.kubernetes.io/component: scheduler
{{- end }}

{{- define "gate.schedulerMetadata" -}}
namespace: {{ .Release.Namespace }}
name: {{ include "gate.name" . }}-scheduler
labels:
  {{- include "gate.schedulerLabels" . | nindent 2 }}
{{- end }}

{{/* On the host's network, the kubelet has 10250 and the exporter may have 8081. */}}
{{- define "gate.webhookPort" -}}
{{- $port := int .Values.gate.webhookPort }}
{{- and .Values.gate.hostNetwork (eq $port 10250) | ternary 10271 $port }}
{{- end }}

{{- define "gate.healthPort" -}}
{{- $port := int .Values.gate.healthPort }}
{{- and .Values.gate.hostNetwork (eq $port 8081) | ternary 10272 $port }}
{{- end }}

{{/* The schedulers that the webhook steers, joined by commas. It is empty if there are none. */}}
{{- define "gate.steered" -}}
{{- $steering := .Values.gate.steering }}
{{- if kindIs "bool" $steering.enabled | ternary $steering.enabled .Values.gate.scheduler.enabled }}
{{- join "," $steering.schedulers }}
{{- end }}
{{- end }}

{{/* Not empty if the chart makes the webhook's certificate. */}}
{{- define "gate.makesCertificate" -}}
{{- if not (or .Values.gate.tlsSecret .Values.gate.certManager.enabled .Values.gate.openShiftServiceCA) }}true{{ end }}
{{- end }}

{{/* An issuer gets a Secret of another name, since Helm would otherwise delete it as the chart's own former one. */}}
{{- define "gate.secretName" -}}
{{- $suffix := include "gate.makesCertificate" . | empty | ternary "-issued" "" }}
{{- .Values.gate.tlsSecret | default (print (include "gate.name" .) $suffix) }}
{{- end }}

{{/*
The tag of the stock scheduler for this cluster. A provider's version has a suffix, such as v1.33.2-gke.1, that the tag
lacks. AKS counts its long-term patches from 100, and Argo CD may pass no patch at all. Patch 0 always exists.
*/}}
{{- define "gate.schedulerTag" -}}
{{- $parts := regexFindAll `\d+` (regexFind `^v?\d+\.\d+(\.\d+)?` .Capabilities.KubeVersion.Version) -1 }}
{{- $patch := index (append $parts "0") 2 | int }}
{{- printf "v%s.%s.%d" (index $parts 0) (index $parts 1) (lt $patch 100 | ternary $patch 0) }}
{{- end }}

{{/* What the pods of the webhook and of the scheduler have in common. */}}
{{- define "gate.podSpec" -}}
enableServiceLinks: false
terminationGracePeriodSeconds: 20
{{- with .Values.imagePullSecrets }}
imagePullSecrets:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- range $key := list "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
{{- with get $.Values.gate $key }}
{{ dict $key . | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{/* The gate's container, up to the arguments that only the webhook or the extender has. */}}
{{- define "gate.container" -}}
name: gate
image: "{{ .Values.image.repository }}:{{ .Values.image.tag }}"
imagePullPolicy: {{ .Values.image.pullPolicy }}
livenessProbe:
  httpGet: {path: /healthz, port: health}
  periodSeconds: 10
  timeoutSeconds: 5
resources:
  {{- toYaml .Values.gate.resources | nindent 2 }}
{{ include "gate.securityContext" . }}
command: [/bin/topology-gate]
args:
  - --patience={{ required "gate.patience is empty" .Values.gate.patience }}
  - --preemption={{ .Values.gate.preemption.enabled }}
  - --unjudged-schedulers={{ join "," .Values.gate.unjudgedSchedulers }}
  {{- if .Values.gate.scheduler.enabled }}
  - --scheduler-name={{ .Values.gate.scheduler.name }}
  {{- end }}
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

{{- define "gate.schedulerSubjects" -}}
subjects:
  - kind: ServiceAccount
    name: {{ include "gate.name" . }}-scheduler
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
