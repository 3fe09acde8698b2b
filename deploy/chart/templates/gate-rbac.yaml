{{- if (.Values.gate).enabled -}}
{{- $name := include "gate.name" . -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "gate.metadata" . | nindent 2 }}
---
# Every gate reads the cluster, and takes its turn on a node through an annotation of that node's object.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "gate.clusterMetadata" . | nindent 2 }}
rules:
  - apiGroups: [topology.node.k8s.io]
    resources: [noderesourcetopologies]
    verbs: [get, list, watch, patch]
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
  - {kind: ServiceAccount, name: {{ $name }}-scheduler, namespace: {{ .Release.Namespace }}}
{{- end }}
{{- if include "gate.steered" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-steering
  labels:
    {{- include "gate.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [persistentvolumeclaims, persistentvolumes]
    verbs: [get]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  {{- if .Values.gate.preemption.enabled }}
  - apiGroups: [""]
    resources: [pods]
    verbs: [delete]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}-steering
  labels:
    {{- include "gate.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}-steering}
{{ include "gate.subjects" . }}
{{- end }}
{{- if .Values.gate.scheduler.enabled }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "gate.schedulerMetadata" . | nindent 2 }}
{{- /* These are what every scheduler has. They also cover the extender, which binds, nominates and evicts pods. */}}
{{- range $role := list "kube-scheduler" "volume-scheduler" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}-as-{{ $role }}
  labels:
    {{- include "gate.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:{{ $role }}"}
{{ include "gate.schedulerSubjects" $ }}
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
{{ include "gate.schedulerSubjects" . }}
{{- end }}
{{- end }}
