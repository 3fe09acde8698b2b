{{- if .Values.admissionPolicy -}}
# RBAC cannot tell one node's exporter from another's. The names in its token can.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "rte.clusterMetadata" . | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [topology.node.k8s.io]
        apiVersions: ["*"]
        resources: [noderesourcetopologies]
        operations: [CREATE, UPDATE]
      {{- if .Values.readinessGates }}
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods/status]
        operations: [UPDATE]
      {{- end }}
  matchConditions:
    - name: is-exporter
      expression: request.userInfo.username == "{{ include "rte.user" . }}"
  variables:
    - name: owner
      expression: 'request.resource.resource == "pods" ? "pod" : "node"'
    - name: ownNames
      expression: request.userInfo.?extra[?("authentication.kubernetes.io/" + variables.owner + "-name")].orValue([])
  validations:
    - expression: object.metadata.name in variables.ownNames
      reason: Forbidden
      messageExpression: '"an exporter may write only for the " + variables.owner + " that its token names"'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- include "rte.clusterMetadata" . | nindent 2 }}
spec:
  policyName: {{ .Release.Name }}
  validationActions: [Deny]
{{- end }}
