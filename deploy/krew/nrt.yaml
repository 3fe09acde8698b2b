# `make dist` fills in the version and the platforms.
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: nrt
spec:
  version: "@VERSION@"
  homepage: https://github.com/resourcetopologyexporter/resource-topology-exporter
  shortDescription: Explain why a pod does not fit a NUMA zone
  description: |
    Shows what each node's NUMA zones have left, tells why a pod does not fit and what would, checks the set-up of the
    nodes, and names the pods that a restart of the kubelet would kill.
  caveats: |
    The cluster needs resource-topology-exporter, or for the commands that name no node, any exporter of
    NodeResourceTopology objects.
  platforms:
