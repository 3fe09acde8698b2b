# What the topology-aware scheduling deployer and the numaresources-operator grant: no watch of the object, no list of Pods.
apiVersion: v1
kind: ServiceAccount
metadata: {name: rte}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: rte}
rules:
  - {apiGroups: [topology.node.k8s.io], resources: [noderesourcetopologies], verbs: [create, update, get, list]}
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: rte}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: rte}
subjects: [{kind: ServiceAccount, name: rte, namespace: resource-topology-exporter}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: rte}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [get]}
  - {apiGroups: [""], resources: [pods/status], verbs: [update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: rte}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: rte}
subjects: [{kind: ServiceAccount, name: rte}]
