apiVersion: topology.node.k8s.io/v1alpha2
attributes:
- name: topologyManagerPolicy
  value: single-numa-node
- name: topologyManagerScope
  value: container
- name: topologyManagerOptionPreferClosestNumaNodes
  value: "true"
- name: cpuManagerPolicy
  value: static
- name: memoryManagerPolicy
  value: Static
- name: nodeTopologyPodsFingerprint
  value: pfp0v00103d1181ef051fcba
- name: nodeTopologyPodsFingerprintMethod
  value: with-exclusive-resources
- name: topology.node.k8s.io/numaplacement-metadata
  value: npv0v001::ve=leb89::cc=3::nn=2::bn=1
kind: NodeResourceTopology
metadata:
  annotations:
    k8stopoawareschedwg/rte-update: reactive
    resource-topology-exporter/read-at: "2026-12-26T04:16:52.512310143Z"
    topology.node.k8s.io/fingerprint: pfp0v00103d1181ef051fcba
  creationTimestamp: "2026-12-26T04:15:24Z"
  generation: 24
  name: worker-1
  ownerReferences:
  - apiVersion: v1
    kind: Node
    name: worker-1
    uid: 4e62730c-662e-4a32-b7fd-a37e2403aff2
  resourceVersion: "486"
  uid: c7dad3c6-eeb9-42ab-bc00-9093b734cc1c
zones:
- attributes:
  - name: topology.node.k8s.io/numaplacement-vector
    value: $
  costs:
  - name: node-0
    value: 10
  - name: node-1
    value: 21
  name: node-0
  resources:
  - allocatable: "3"
    available: "0"
    capacity: "4"
    name: cpu
  - allocatable: "1474367488"
    available: "1340149760"
    capacity: "2011238400"
    name: memory
  - allocatable: "134217728"
    available: "134217728"
    capacity: "134217728"
    name: hugepages-2Mi
  - allocatable: "2"
    available: "2"
    capacity: "2"
    name: example.com/dual
  - allocatable: "2"
    available: "2"
    capacity: "2"
    name: example.com/nic
  type: Node
- costs:
  - name: node-0
    value: 21
  - name: node-1
    value: 10
  name: node-1
  resources:
  - allocatable: "4"
    available: "1"
    capacity: "4"
    name: cpu
  - allocatable: "1843482624"
    available: "1038176256"
    capacity: "2111918080"
    name: memory
  - allocatable: "134217728"
    available: "67108864"
    capacity: "134217728"
    name: hugepages-2Mi
  - allocatable: "2"
    available: "2"
    capacity: "2"
    name: example.com/dual
  - allocatable: "2"
    available: "1"
    capacity: "2"
    name: example.com/nic
  type: Node
