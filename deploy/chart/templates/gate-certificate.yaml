{{- if and (.Values.gate).enabled ((.Values.gate).certManager).enabled -}}
{{- $issuer := .Values.gate.certManager.issuerRef -}}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "gate.metadata" . | nindent 2 }}
spec:
  secretName: {{ include "gate.secretName" . }}
  commonName: topology-gate
  dnsNames: [{{ include "gate.name" . }}.{{ .Release.Namespace }}.svc]
  issuerRef:
    {{- $issuer | default (dict "name" (include "gate.name" .)) | toYaml | nindent 4 }}
{{- if not $issuer }}
  # A self-signed certificate is its own CA. At a renewal the pods lag the webhook's bundle by up to a minute, so it is rare.
  duration: 87600h
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "gate.metadata" . | nindent 2 }}
spec:
  selfSigned: {}
{{- end }}
{{- end }}
