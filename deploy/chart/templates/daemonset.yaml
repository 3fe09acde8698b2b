{{- $mounts := (include "rte.mounts" . | fromYaml).mounts -}}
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
        checksum/config: {{ include (print .Template.BasePath "/configmap.yaml") . | sha256sum }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ .Release.Name }}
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
          securityContext:
            # The kubelet's socket and state files belong to root; no capability is needed.
            runAsUser: 0
            runAsGroup: 0
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
            seccompProfile: {type: RuntimeDefault}
            {{- with .Values.seLinuxType }}
            seLinuxOptions: {type: {{ quote . }}, level: s0}
            {{- end }}
          volumeMounts:
            {{- range $mounts }}
            - name: {{ .name }}
              mountPath: {{ .path }}
              readOnly: {{ not .writable }}
              {{- with .propagation }}
              mountPropagation: {{ . }}
              {{- end }}
            {{- end }}
      volumes:
        {{- range $mounts }}
        - name: {{ .name }}
          {{- toYaml .source | nindent 10 }}
        {{- end }}
