{{- if (.Values.gate).enabled -}}
{{- $gate := .Values.gate -}}
{{- $scheduler := $gate.scheduler -}}
{{- if $scheduler.enabled -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "gate.metadata" . | nindent 2 }}
data:
  scheduler.yaml: |
    {{- include "gate.schedulerConfig" . | nindent 4 }}
---
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "gate.metadata" . | nindent 2 }}
spec:
  # Bindings take turns within one process, so two gates could each give away the same zone.
  replicas: 1
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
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
        {{- if $scheduler.enabled }}
        checksum/scheduler: {{ include "gate.schedulerConfig" . | sha256sum }}
        {{- end }}
        {{- if not $gate.tlsSecret }}
        # The kubelet would take a minute to bring a new certificate to the old pod.
        checksum/certificate: {{ (include "gate.certificate" . | fromYaml).cert | sha256sum }}
        {{- end }}
        {{- with $gate.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ include "gate.name" . }}
      enableServiceLinks: false
      terminationGracePeriodSeconds: 15
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- range $key := list "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $gate $key }}
      {{- dict $key . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      containers:
        - name: gate
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [/bin/topology-gate]
          args:
            - --webhook-address=:{{ $gate.webhookPort }}
            - --tls-cert-file=/etc/gate/tls.crt
            - --tls-private-key-file=/etc/gate/tls.key
            - --health-address=:8081
            - --patience={{ required "gate.patience is empty" $gate.patience }}
            {{- if $scheduler.enabled }}
            - --extender-address=127.0.0.1:8888
            - --scheduler-name={{ $scheduler.name }}
            {{- end }}
          ports:
            - {name: webhook, containerPort: {{ $gate.webhookPort }}}
            - {name: health, containerPort: 8081}
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 5
          lifecycle:
            # The API server goes on calling for a moment after the pod has left its Service.
            preStop: {exec: {command: [/bin/sleep, "3"]}}
          resources:
            {{- toYaml $gate.resources | nindent 12 }}
          {{- include "gate.securityContext" . | nindent 10 }}
          volumeMounts: [{name: certificate, mountPath: /etc/gate, readOnly: true}]
        {{- if $scheduler.enabled }}
        - name: scheduler
          {{- /* A provider's version has a suffix, such as v1.33.2-gke.1, that the stock image's tag lacks. */}}
          image: "{{ $scheduler.image.repository }}:{{ $scheduler.image.tag | default (regexFind `v\d+\.\d+\.\d+` .Capabilities.KubeVersion.Version) }}"
          imagePullPolicy: IfNotPresent
          # With a port, it would need to read the cluster's authentication settings.
          command: [kube-scheduler, --config=/etc/scheduler/scheduler.yaml, --secure-port=0]
          resources:
            {{- toYaml $scheduler.resources | nindent 12 }}
          {{- include "gate.securityContext" . | nindent 10 }}
          volumeMounts: [{name: scheduler, mountPath: /etc/scheduler, readOnly: true}]
        {{- end }}
      volumes:
        - name: certificate
          secret: {secretName: {{ $gate.tlsSecret | default (include "gate.name" .) }}}
        {{- if $scheduler.enabled }}
        - name: scheduler
          configMap: {name: {{ include "gate.name" . }}}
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
