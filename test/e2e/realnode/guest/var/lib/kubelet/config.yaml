apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
cgroupDriver: cgroupfs
healthzPort: 0
makeIPTablesUtilChains: false
resolvConf: ""
tlsCertFile: /var/lib/kubelet/pki/kubelet.crt
tlsPrivateKeyFile: /var/lib/kubelet/pki/kubelet.key
authentication:
  x509: {clientCAFile: /etc/kubernetes/ca.crt}
# Webhook, so that the permission for /configz is really checked.
authorization: {mode: Webhook}
nodeStatusUpdateFrequency: 4s

cpuManagerPolicy: static
reservedSystemCPUs: "0"
memoryManagerPolicy: Static
# reservedMemory must add up to the system and eviction reservations.
systemReserved: {memory: 412Mi}
evictionHard: {memory.available: 100Mi}
reservedMemory:
  - {numaNode: 0, limits: {memory: 384Mi}}
  - {numaNode: 1, limits: {memory: 128Mi}}
topologyManagerPolicy: single-numa-node
topologyManagerScope: container
