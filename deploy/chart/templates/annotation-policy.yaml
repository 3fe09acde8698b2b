{{- if include "rte.annotatesPods" . -}}
# The permission to patch pods would let an exporter change any pod's image. So it never comes without this policy.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ .Release.Name }}-annotation
  labels:
    {{- include "rte.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
        operations: [UPDATE]
  matchConditions:
    - name: is-exporter
      expression: request.userInfo.username == "{{ include "rte.user" . }}"
  variables:
    - name: keys
      expression: '["kai.scheduler/numa-placement-observed", "kai.scheduler/numa-memory-groups-observed"]'
    - name: before
      expression: oldObject.metadata.?annotations.orValue({})
    - name: after
      expression: object.metadata.?annotations.orValue({})
  validations:
    - expression: oldObject.spec.?nodeName.orValue("") in request.userInfo.?extra[?"authentication.kubernetes.io/node-name"].orValue([])
      reason: Forbidden
      message: an exporter may annotate only the pods on the node that its token names
    - expression: >-
        object.spec == oldObject.spec &&
        object.metadata.?labels.orValue({}) == oldObject.metadata.?labels.orValue({}) &&
        object.metadata.?finalizers.orValue([]) == oldObject.metadata.?finalizers.orValue([]) &&
        object.metadata.?ownerReferences.orValue([]) == oldObject.metadata.?ownerReferences.orValue([]) &&
        object.metadata.?generateName.orValue("") == oldObject.metadata.?generateName.orValue("") &&
        variables.before.all(key, key in variables.keys || key in variables.after) &&
        variables.after.all(key, key in variables.keys || key in variables.before && variables.before[key] == variables.after[key])
      reason: Forbidden
      messageExpression: '"an exporter may change nothing of a pod but the annotations " + variables.keys.join(" and ")'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ .Release.Name }}-annotation
  labels:
    {{- include "rte.labels" . | nindent 4 }}
spec:
  policyName: {{ .Release.Name }}-annotation
  validationActions: [Deny]
{{- end }}
