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
  value: pfp0v0010c0cf2e8556a02a6
- name: nodeTopologyPodsFingerprintMethod
  value: with-exclusive-resources
- name: topology.node.k8s.io/numaplacement-metadata
  value: npv0v001::ve=leb89::cc=2::nn=2::bn=0
- name: nodeInventory
  value: 1:AQEAAgAAAAICAgABAQEAAgICBAUBAQAAAg1odWdlcGFnZXMtMk1pA4CAgIACgICAgAIGbWVtb3J5A4CAgIAggICAgCAAAg9leGFtcGxlLmNvbS9uaWMBAgIAAAICAgACDAEBAQEBAQEDAQABAQEoWyMDAQkBAQECAQEBAwABL+wzAQE
metadata:
  annotations:
    k8stopoawareschedwg/rte-update: reactive
    resource-topology-exporter/read-at: "2026-12-31T09:19:26.345770872Z"
    topology.node.k8s.io/fingerprint: pfp0v0010c0cf2e8556a02a6
  creationTimestamp: "2026-12-31T09:19:26Z"
  generation: 7
  name: worker-1
  ownerReferences:
  - apiVersion: v1
    kind: Node
    name: worker-1
    uid: 38d6b96a-dc85-49b4-be90-daa2cb328076
  resourceVersion: "226"
  uid: 40e6a129-94c6-4295-8b5a-4591d1ed52da
zones:
- costs:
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
  - allocatable: "8589934592"
    available: "6442450944"
    capacity: "9663676416"
    name: memory
  - allocatable: "536870912"
    available: "536870912"
    capacity: "536870912"
    name: hugepages-2Mi
  - allocatable: "2"
    available: "1"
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
    available: "4"
    capacity: "4"
    name: cpu
  - allocatable: "8589934592"
    available: "8589934592"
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
