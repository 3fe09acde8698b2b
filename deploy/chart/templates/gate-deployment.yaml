{{- if (.Values.gate).enabled -}}
{{- $gate := .Values.gate -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "gate.metadata" . | nindent 2 }}
spec:
  replicas: {{ $gate.replicas }}
  strategy:
    {{- /* On the host's network a new pod may find no node whose ports are free, until an old one has gone. */}}
    rollingUpdate: {maxSurge: 1, maxUnavailable: {{ and $gate.hostNetwork (gt (int $gate.replicas) 1) | ternary 1 0 }}}
  selector:
    matchLabels:
      {{- include "gate.labels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "gate.labels" . | nindent 8 }}
        {{- with $gate.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      annotations:
        kubectl.kubernetes.io/default-container: gate
        {{- if include "gate.makesCertificate" . }}
        # The kubelet would take a minute to bring a new certificate to the old pod.
        checksum/certificate: {{ (include "gate.certificate" . | fromYaml).cert | sha256sum }}
        {{- end }}
        {{- with $gate.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ include "gate.name" . }}
      {{- include "gate.podSpec" . | nindent 6 }}
      {{- if $gate.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      # A cluster of one node still gets every replica.
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: DoNotSchedule
          nodeTaintsPolicy: Honor
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "gate.labels" . | nindent 14 }}
      containers:
        - {{ include "gate.container" . | indent 10 | trim }}
            - --webhook-address=:{{ include "gate.webhookPort" . }}
            - --tls-cert-file=/etc/gate/tls.crt
            - --tls-private-key-file=/etc/gate/tls.key
            - --health-address=:{{ include "gate.healthPort" . }}
            - --steered-schedulers={{ include "gate.steered" . }}
          ports:
            - {name: webhook, containerPort: {{ include "gate.webhookPort" . }}}
            - {name: health, containerPort: {{ include "gate.healthPort" . }}}
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 2
            timeoutSeconds: 5
            # A gate that is cut off refuses until its patience ends. Once it has left its Service, nobody may be asked.
            failureThreshold: 15
          lifecycle:
            # The API server goes on calling for a moment after the pod has left its Service.
            preStop: {exec: {command: [/bin/sleep, "5"]}}
          volumeMounts: [{name: certificate, mountPath: /etc/gate, readOnly: true}]
      volumes:
        - name: certificate
          secret: {secretName: {{ include "gate.secretName" . }}}
{{- if gt (int $gate.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "gate.metadata" . | nindent 2 }}
spec:
  minAvailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "gate.labels" . | nindent 6 }}
{{- end }}
{{- if and .Values.priorityClassQuota $gate.priorityClassName }}
---
apiVersion: v1
kind: ResourceQuota
metadata:
  {{- include "gate.metadata" . | nindent 2 }}
spec:
  hard: {pods: 100k}
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [{{ $gate.priorityClassName }}]}
{{- end }}
{{- end }}
