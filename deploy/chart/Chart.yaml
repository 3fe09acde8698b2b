apiVersion: v2
name: resource-topology-exporter
description: Publishes each node's free resources by NUMA zone, for topology-aware scheduling.
type: application
version: 0.2.0
appVersion: v0.2.0
