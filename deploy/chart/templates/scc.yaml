{{- if .Values.openShiftSCC -}}
apiVersion: security.openshift.io/v1
kind: SecurityContextConstraints
metadata:
  {{- include "rte.clusterMetadata" . | nindent 2 }}
users: [{{ include "rte.user" . | quote }}]
allowHostDirVolumePlugin: true
allowHostIPC: false
allowHostNetwork: false
allowHostPID: false
allowHostPorts: false
allowPrivilegeEscalation: false
allowPrivilegedContainer: false
readOnlyRootFilesystem: true
requiredDropCapabilities: [ALL]
seccompProfiles: [runtime/default]
volumes: [configMap, emptyDir, hostPath, projected, secret]
runAsUser: {type: RunAsAny}
fsGroup: {type: RunAsAny}
supplementalGroups: {type: RunAsAny}
{{- $type := required "openShiftSCC needs seLinuxType" .Values.seLinuxType }}
seLinuxContext:
  {{- if .Values.relay.enabled }}
  # The two containers have different types, and an SCC can name only one.
  type: RunAsAny
  {{- else }}
  type: MustRunAs
  seLinuxOptions: {type: {{ quote $type }}, level: s0}
  {{- end }}
{{- end }}
