# What a gate needs beyond the credentials of the cluster's own scheduler. See docs/gate.md.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: topology-gate-in-kube-scheduler}
rules:
  - apiGroups: [topology.node.k8s.io]
    resources: [noderesourcetopologies]
    # The gates take turns on a node through an annotation of its object.
    verbs: [get, list, watch, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: topology-gate-in-kube-scheduler}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: topology-gate-in-kube-scheduler}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:kube-scheduler"}]
