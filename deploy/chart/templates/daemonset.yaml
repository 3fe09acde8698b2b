{{- $mounts := (include "rte.mounts" . | fromYaml).mounts -}}
{{- $relay := dict -}}
{{- if .Values.relay.enabled }}{{ $relay = include "rte.relay" . | fromYaml }}{{ end -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "rte.metadata" . | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "rte.labels" . | nindent 6 }}
  updateStrategy:
    rollingUpdate:
      # Two exporters on one node would overwrite each other.
      maxSurge: 0
      maxUnavailable: {{ .Values.maxUnavailable }}
  template:
    metadata:
      labels:
        name: resource-topology
        {{- include "rte.labels" . | nindent 8 }}
        {{- with .Values.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      annotations:
        kubectl.kubernetes.io/default-container: exporter
        checksum/config: {{ include (print .Template.BasePath "/configmap.yaml") . | sha256sum }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ .Release.Name }}
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 10
      {{- range $key := list "priorityClassName" "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $.Values $key }}
      {{- dict $key . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- if .Values.readinessGates }}
      readinessGates:
        - conditionType: PodresourcesFetched
        - conditionType: NodeTopologyUpdated
      {{- end }}
      containers:
        {{- if $relay }}
        # The kubelet starts containers in this order, so the copies are there when the exporter looks.
        - name: relay
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [/bin/kubelet-relay]
          args:
            {{- toYaml $relay.args | nindent 12 }}
          livenessProbe:
            exec: {command: [/bin/kubelet-relay, --check, --out=/run/relay]}
            periodSeconds: 30
            timeoutSeconds: 10
            failureThreshold: 2
          resources:
            {{- toYaml .Values.relay.resources | nindent 12 }}
          {{- include "rte.securityContext" (.Values.relay.seLinuxType | default (and .Values.seLinuxType "spc_t")) | nindent 10 }}
          {{- include "rte.volumeMounts" $relay.mounts | nindent 10 }}
        {{- end }}
        - name: exporter
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [/bin/resource-topology-exporter]
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: REFERENCE_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: REFERENCE_POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: REFERENCE_CONTAINER_NAME
              value: exporter
          ports:
            - {name: health, containerPort: {{ .Values.healthPort }}}
            {{- if ne .Values.metrics.mode "disabled" }}
            - {name: metrics, containerPort: {{ .Values.metrics.port }}}
            {{- end }}
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          {{- include "rte.securityContext" .Values.seLinuxType | nindent 10 }}
          {{- include "rte.volumeMounts" $mounts | nindent 10 }}
      volumes:
        {{- range $mounts | concat ($relay.mounts | default list) }}
        {{- if .source }}
        - name: {{ .name }}
          {{- toYaml .source | nindent 10 }}
        {{- end }}
        {{- end }}
