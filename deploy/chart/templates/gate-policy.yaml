{{- if and (.Values.gate).enabled .Values.admissionPolicy -}}
{{- $user := printf "system:serviceaccount:%s:%s" .Release.Namespace (include "gate.name" .) -}}
# RBAC cannot limit a patch to one annotation.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "gate.clusterMetadata" . | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [topology.node.k8s.io]
        apiVersions: ["*"]
        resources: [noderesourcetopologies]
        operations: [UPDATE]
  matchConditions:
    - name: is-gate
      expression: request.userInfo.username in ["{{ $user }}", "{{ $user }}-scheduler"]
  variables:
    - {name: own, expression: '"resource-topology-exporter/reservations"'}
    - {name: old, expression: 'oldObject.metadata.?annotations.orValue({})'}
    - {name: new, expression: 'object.metadata.?annotations.orValue({})'}
  validations:
    # The generation counts every change outside the metadata.
    - expression: >-
        object.metadata.generation == oldObject.metadata.generation &&
        object.metadata.?labels == oldObject.metadata.?labels &&
        object.metadata.?finalizers == oldObject.metadata.?finalizers &&
        object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences &&
        variables.old.all(key, key in variables.new || key == variables.own) &&
        variables.new.all(key, key == variables.own || key in variables.old && variables.new[key] == variables.old[key])
      reason: Forbidden
      message: a gate may change only its reservations
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- include "gate.clusterMetadata" . | nindent 2 }}
spec:
  policyName: {{ include "gate.name" . }}
  validationActions: [Deny]
{{- end }}
