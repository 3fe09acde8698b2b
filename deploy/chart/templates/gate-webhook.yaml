{{- if (.Values.gate).enabled -}}
{{- $gate := .Values.gate -}}
{{- $caBundle := b64enc $gate.caBundle -}}
{{- if include "gate.makesCertificate" . }}
{{- $certificate := include "gate.certificate" . | fromYaml }}
{{- $caBundle = $certificate.ca -}}
apiVersion: v1
kind: Secret
metadata:
  {{- include "gate.metadata" . | nindent 2 }}
  annotations:
    resource-topology-exporter/not-after: {{ quote $certificate.notAfter }}
type: kubernetes.io/tls
data:
  ca.crt: {{ $certificate.ca }}
  tls.crt: {{ $certificate.cert }}
  tls.key: {{ $certificate.key }}
---
{{- end }}
apiVersion: v1
kind: Service
metadata:
  {{- include "gate.metadata" . | nindent 2 }}
  {{- if $gate.openShiftServiceCA }}
  annotations:
    service.beta.openshift.io/serving-cert-secret-name: {{ include "gate.secretName" . }}
  {{- end }}
spec:
  selector:
    {{- include "gate.labels" . | nindent 4 }}
  ports:
    - {name: webhook, port: 443, targetPort: webhook}
    - {name: metrics, port: 8081, targetPort: health}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  {{- include "gate.clusterMetadata" . | nindent 2 }}
  {{- if $gate.certManager.enabled }}
  annotations:
    cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/{{ include "gate.name" . }}
  {{- else if $gate.openShiftServiceCA }}
  annotations:
    service.beta.openshift.io/inject-cabundle: "true"
  {{- end }}
webhooks:
  {{- /* A gate that is down must never stop scheduling, except where the operator prefers that. */}}
  {{- $hooks := list (dict "name" "gate" "failurePolicy" "Ignore" "selector" $gate.namespaceSelector) }}
  {{- with $gate.failClosed.namespaceSelector }}
  {{- $hooks = append $hooks (dict "name" "fail-closed.gate" "failurePolicy" "Fail" "selector" .) }}
  {{- end }}
  {{- range $hooks }}
  - name: {{ .name }}.topology.node.k8s.io
    admissionReviewVersions: [v1]
    clientConfig:
      service:
        namespace: {{ $.Release.Namespace }}
        name: {{ include "gate.name" $ }}
        path: {{ eq .failurePolicy "Fail" | ternary "/validate/fail-closed" "/validate" }}
        port: 443
      {{- with $caBundle }}
      caBundle: {{ . }}
      {{- end }}
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods/binding, bindings]
        operations: [CREATE]
    {{- with .selector }}
    namespaceSelector:
      {{- toYaml . | nindent 6 }}
    {{- end }}
    failurePolicy: {{ .failurePolicy }}
    # The gate answers within 4 s. The rest is for a node that is too busy to run it on time.
    timeoutSeconds: 10
    # An allowed binding keeps the node's next one waiting.
    sideEffects: NoneOnDryRun
    matchConditions:
      - name: not-the-gate-or-the-exporter
        expression: '!(request.namespace == "{{ $.Release.Namespace }}" && request.name.startsWith("{{ $.Release.Name }}-"))'
      {{- if $gate.scheduler.enabled }}
      # The extender has just judged each binding that it posts.
      - name: not-by-the-extender
        expression: 'request.userInfo.username != "system:serviceaccount:{{ $.Release.Namespace }}:{{ include "gate.name" $ }}-scheduler"'
      {{- end }}
  {{- end }}
  {{- if and (include "gate.steered" .) $gate.preemption.enabled }}
  # The gate may refuse a victim that a scheduler has chosen with no regard to zones, and then preempts by itself.
  - name: victims.gate.topology.node.k8s.io
    admissionReviewVersions: [v1]
    clientConfig:
      service: {namespace: {{ .Release.Namespace }}, name: {{ include "gate.name" . }}, path: /validate/victim, port: 443}
      {{- with $caBundle }}
      caBundle: {{ . }}
      {{- end }}
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods/status]
        operations: [UPDATE]
    {{- with $gate.namespaceSelector }}
    namespaceSelector:
      {{- toYaml . | nindent 6 }}
    {{- end }}
    failurePolicy: Ignore
    timeoutSeconds: 5
    sideEffects: NoneOnDryRun
    # No other update of a pod's status reaches the gate, or waits for it.
    matchConditions:
      - name: new-victim
        expression: |
          {{- .Files.Get "files/new-victim.cel" | trim | nindent 10 }}
  {{- end }}
{{- end }}
