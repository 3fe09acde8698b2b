{{- if (.Values.gate).enabled -}}
{{- $gate := .Values.gate -}}
{{- if ne (empty $gate.tlsSecret) (empty $gate.caBundle) -}}
{{- fail "gate.tlsSecret and gate.caBundle go together" -}}
{{- end -}}
{{- $caBundle := b64enc $gate.caBundle -}}
{{- if not $gate.tlsSecret }}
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
webhooks:
  - name: gate.topology.node.k8s.io
    admissionReviewVersions: [v1]
    clientConfig:
      service: {namespace: {{ .Release.Namespace }}, name: {{ include "gate.name" . }}, path: /validate, port: 443}
      caBundle: {{ $caBundle }}
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods/binding, bindings]
        operations: [CREATE]
    # A gate that is down must never stop scheduling. It holds a binding for 3 s at most.
    failurePolicy: Ignore
    timeoutSeconds: 5
    # An allowed binding keeps the node's next one waiting.
    sideEffects: NoneOnDryRun
    matchConditions:
      - name: not-the-gate-or-the-exporter
        expression: '!(request.namespace == "{{ .Release.Namespace }}" && request.name.startsWith("{{ .Release.Name }}-"))'
{{- end }}
