{{- if (.Values.gate).enabled -}}
{{- $name := include "gate.name" . -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "gate.metadata" . | nindent 2 }}
---
# The webhook only reads.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "gate.clusterMetadata" . | nindent 2 }}
rules:
  - apiGroups: [topology.node.k8s.io]
    resources: [noderesourcetopologies]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "gate.clusterMetadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
{{ include "gate.subjects" . }}
{{- if .Values.gate.scheduler.enabled }}
{{- /* These are what every scheduler has. They also cover the extender, which binds pods and patches their status. */}}
{{- range $role := list "kube-scheduler" "volume-scheduler" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}-as-{{ $role }}
  labels:
    {{- include "gate.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:{{ $role }}"}
{{ include "gate.subjects" $ }}
{{- end }}
---
# The scheduler would create its lease itself, and then an uninstall would leave that behind.
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  {{- include "gate.metadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "gate.metadata" . | nindent 2 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ $name }}]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "gate.metadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
{{ include "gate.subjects" . }}
{{- end }}
{{- end }}
