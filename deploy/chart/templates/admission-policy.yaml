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
    # scheduler-plugins indexes a table of 64 by the zone's id, so one node could crash it for the whole cluster.
    - expression: variables.owner == "pod" || object.zones.size() <= 64 && object.zones.all(zone, zone.name.matches("^node-([1-5]?[0-9]|6[0-3])$"))
      reason: Forbidden
      message: an exporter may write only the zones node-0 to node-63
    # Kubernetes' parser of quantities takes hours over an exponent such as 1e-999999999, in every program that reads the object.
    - expression: >-
        variables.owner == "pod" || object.zones.all(zone, zone.?resources.orValue([]).all(r,
        [r.capacity, r.allocatable, r.available].all(amount, !string(amount).matches("[eE][-+]?[0-9]{3}"))))
      reason: Forbidden
      message: an exporter may not write an amount with an exponent of three digits or more
    # A finalizer would keep the object after its node is gone.
    - expression: object.metadata.?finalizers.orValue([]).all(name, oldObject != null && name in oldObject.metadata.?finalizers.orValue([]))
      reason: Forbidden
      message: an exporter may not add a finalizer
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- include "rte.clusterMetadata" . | nindent 2 }}
spec:
  policyName: {{ .Release.Name }}
  validationActions: [Deny]
{{- end }}
