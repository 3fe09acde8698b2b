apiVersion: v2
name: resource-topology-exporter
description: Publishes each node's free resources by NUMA zone, for topology-aware scheduling.
type: application
version: 0.3.0
appVersion: v0.3.0
