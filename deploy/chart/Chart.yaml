apiVersion: v2
name: resource-topology-exporter
description: Publishes each node's free resources by NUMA zone, for topology-aware scheduling.
type: application
version: 0.1.0
appVersion: dev
