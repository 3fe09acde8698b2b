attributes:
- name: topologyManagerPolicy
  value: single-numa-node
- name: topologyManagerScope
  value: container
- name: cpuManagerPolicy
  value: static
- name: memoryManagerPolicy
  value: Static
- name: nodeTopologyPodsFingerprint
  value: pfp0v0014c880ccce05784f3
- name: nodeTopologyPodsFingerprintMethod
  value: with-exclusive-resources
- name: topology.node.k8s.io/numaplacement-metadata
  value: npv0v001::ve=leb89::cc=3::nn=2::bn=0
metadata:
  annotations:
    k8stopoawareschedwg/rte-update: reactive
    resource-topology-exporter/read-at: "2026-12-29T15:44:14.411873377Z"
    topology.node.k8s.io/fingerprint: pfp0v0014c880ccce05784f3
  creationTimestamp: "2026-12-29T15:44:14Z"
  generation: 3
  name: worker-1
  ownerReferences:
  - apiVersion: v1
    kind: Node
    name: worker-1
    uid: f0e2a761-44b5-4080-a928-260cfa24b1eb
  resourceVersion: "225"
  uid: 23730202-547f-4083-ae98-7a06f612b694
zones:
- costs:
  - name: node-0
    value: 10
  - name: node-1
    value: 21
  name: node-0
  resources:
  - allocatable: "3"
    available: "1"
    capacity: "4"
    name: cpu
  - allocatable: "8589934592"
    available: "7516192768"
    capacity: "9663676416"
    name: memory
  - allocatable: "536870912"
    available: "536870912"
    capacity: "536870912"
    name: hugepages-2Mi
  - allocatable: "2"
    available: "2"
    capacity: "2"
    name: example.com/nic
  type: Node
- attributes:
  - name: topology.node.k8s.io/numaplacement-vector
    value: '!'
  costs:
  - name: node-0
    value: 21
  - name: node-1
    value: 10
  name: node-1
  resources:
  - allocatable: "4"
    available: "2"
    capacity: "4"
    name: cpu
  - allocatable: "8589934592"
    available: "7516192768"
    capacity: "9663676416"
    name: memory
  - allocatable: "536870912"
    available: "469762048"
    capacity: "536870912"
    name: hugepages-2Mi
  - allocatable: "2"
    available: "1"
    capacity: "2"
    name: example.com/nic
  type: Node
