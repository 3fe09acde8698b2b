{{- if and (.Values.gate).enabled ((.Values.gate).scheduler).enabled -}}
{{- $gate := .Values.gate -}}
{{- $scheduler := $gate.scheduler -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "gate.metadata" . | nindent 2 }}
data:
  scheduler.yaml: |
    {{- include "gate.schedulerConfig" . | nindent 4 }}
---
# The webhook has pods of its own, so a scheduler that cannot start does not turn that off.
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "gate.schedulerMetadata" . | nindent 2 }}
spec:
  replicas: 1
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "gate.schedulerLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "gate.schedulerLabels" . | nindent 8 }}
        {{- with $gate.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      annotations:
        kubectl.kubernetes.io/default-container: gate
        checksum/scheduler: {{ include "gate.schedulerConfig" . | sha256sum }}
        {{- with $gate.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ include "gate.name" . }}-scheduler
      {{- include "gate.podSpec" . | nindent 6 }}
      containers:
        - {{ include "gate.container" . | indent 10 | trim }}
            - --extender-address=127.0.0.1:8888
            - --health-address=:8081
          ports: [{name: health, containerPort: 8081}]
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 5
        - name: scheduler
          image: "{{ $scheduler.image.repository }}:{{ $scheduler.image.tag | default (include "gate.schedulerTag" .) }}"
          imagePullPolicy: IfNotPresent
          command: [kube-scheduler, --config=/etc/scheduler/scheduler.yaml]
          args:
            # The port serves only the probes, so it need not read the cluster's authentication settings.
            - --authentication-skip-lookup
            {{- range $scheduler.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports: [{name: scheduler, containerPort: 10259}]
          startupProbe:
            httpGet: {path: /healthz, port: scheduler, scheme: HTTPS}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: scheduler, scheme: HTTPS}
            timeoutSeconds: 15
            failureThreshold: 8
          readinessProbe:
            httpGet: {path: /healthz, port: scheduler, scheme: HTTPS}
            timeoutSeconds: 15
          resources:
            {{- toYaml $scheduler.resources | nindent 12 }}
          {{- include "gate.securityContext" . | nindent 10 }}
          volumeMounts: [{name: scheduler, mountPath: /etc/scheduler, readOnly: true}]
      volumes:
        - name: scheduler
          configMap: {name: {{ include "gate.name" . }}}
---
# It serves only the extender's metrics.
apiVersion: v1
kind: Service
metadata:
  {{- include "gate.schedulerMetadata" . | nindent 2 }}
spec:
  selector:
    {{- include "gate.schedulerLabels" . | nindent 4 }}
  ports: [{name: metrics, port: 8081, targetPort: health}]
{{- end }}
