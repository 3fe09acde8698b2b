{{- with .Values.networkPolicy }}
{{- if .enabled }}
# The kubelet's probes need no rule, since a node may always reach its own pods.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "rte.metadata" $ | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      name: resource-topology
      {{- include "rte.labels" $ | nindent 6 }}
  policyTypes: [Ingress, Egress]
  {{- if and .metricsFrom (ne $.Values.metrics.mode "disabled") }}
  ingress:
    - ports: [{port: metrics}]
      from:
        {{- toYaml .metricsFrom | nindent 8 }}
  {{- end }}
  # No selector matches the API server or the kubelet, so these rules name only ports.
  egress:
    - ports:
        {{- range .egressPorts | default (list 443 6443) }}
        - port: {{ . }}
        {{- end }}
        {{- if $.Values.kubelet.configz.enabled }}
        - port: 10250
        {{- end }}
        # Some clusters give pods the API server by name.
        - port: 53
        - {port: 53, protocol: UDP}
{{- end }}
{{- end }}
