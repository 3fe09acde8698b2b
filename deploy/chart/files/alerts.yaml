# A plain Prometheus rule file. The chart wraps it in a PrometheusRule.
groups:
  - name: resource-topology-exporter
    rules:
      - alert: TopologyExporterDown
        expr: up{job="resource-topology-exporter"} == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The exporter at {{ $labels.instance }} cannot be scraped.
          description: If it is not running, its node's NodeResourceTopology no longer changes. Look at the pod's events and log.
      - alert: TopologyStale
        expr: time() - rte_last_success_timestamp_seconds > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The topology of {{ $labels.node }} has not been confirmed for over five minutes.
          description: The scheduler is working from old numbers. Run `resource-topology-exporter doctor` in the node's exporter pod.
      - alert: TopologyCyclesFailing
        expr: sum by (node, stage) (rate(rte_cycle_failures_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The exporter on {{ $labels.node }} keeps failing to {{ $labels.stage }}.
          description: A scan needs the kubelet, and publishing needs the API server and the CRD. The pod's log names the cause.
      - alert: TopologyPodsLost
        expr: rte_lost_pods > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The kubelet on {{ $labels.node }} does not list pods that should be running.
          description: What they held stays charged, and the fingerprint may not match. rte_pod_in_doubt and the exporter's log name the pods.
      - alert: TopologyRelayDown
        expr: rte_relay_up == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The relay on {{ $labels.node }} is not passing on the kubelet's files.
          description: New pods with init containers stay in doubt meanwhile. Read the log of the pod's relay container.
      - alert: TopologyDevicePluginDead
        expr: rte_finding{finding="deadDevicePlugin", severity="failure"} == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A device plugin on {{ $labels.node }} is dead, or has no healthy device.
          description: The node takes no pod that asks for its device. `kubectl nrt doctor` names the resource.
      - alert: TopologyRestartWouldKillPods
        expr: rte_finding{finding="configWaitsForRestart", severity="failure"} == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The kubelet's configuration on {{ $labels.node }} has changed, and its next restart would kill pods or fail.
          description: Undo the change, or drain the node. `kubectl nrt preflight` names the keys and the pods.
      - alert: TopologyKubeletWouldNotStart
        expr: rte_finding{finding="kubeletWouldNotStart", severity="failure"} == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The kubelet on {{ $labels.node }} would not start again.
          description: A crash or a reboot would take the node down. `kubectl nrt preflight` names the cause.
      - alert: TopologyConfigWaitsForRestart
        expr: rte_finding{finding="configWaitsForRestart", severity="warning"} == 1
        for: 30m
        labels: {severity: info}
        annotations:
          summary: The kubelet on {{ $labels.node }} has not been restarted since its configuration changed.
          description: A crash or a reboot will apply the change without notice. `kubectl nrt preflight` names the keys.
      - alert: TopologyPodsInDoubt
        expr: rte_finding{finding="podsInDoubt", severity="failure"} == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The exporter on {{ $labels.node }} cannot tell what some pod holds.
          description: Schedulers may not trust the node meanwhile. rte_pod_in_doubt and `kubectl nrt doctor` name the pods.
      - alert: TopologyCPUsLeaked
        expr: rte_finding{finding="leakedCPUs", severity="warning"} == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The CPU manager on {{ $labels.node }} has lost track of CPUs.
          description: No pod can have them. `kubectl nrt doctor` names them, and has the remedy.
      - alert: TopologyPodsRejected
        expr: sum by (node, reason) (increase(rte_pods_rejected_total[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: The kubelet on {{ $labels.node }} has rejected pods with {{ $labels.reason }}.
          description: Run `kubectl nrt why -A`. With the chart's gate.enabled, such pods wait instead.
      - alert: TopologyPublishingSlow
        expr: histogram_quantile(0.9, sum by (node, le) (rate(rte_publish_latency_seconds_bucket[10m]))) > 2
        for: 15m
        labels: {severity: info}
        annotations:
          summary: One change in ten on {{ $labels.node }} takes over two seconds to be published.
          description: Look at the API server's latency, and at rte_torn_readings_total for a slow kubelet.
      - alert: TopologyFingerprintFromKubelet
        expr: rte_fingerprint_source_info{source="kubelet"} == 1
        for: 30m
        labels: {severity: info}
        annotations:
          summary: The exporter on {{ $labels.node }} hashes the kubelet's pods, not the API's.
          description: One finished pod can then stall scheduling on the node. Let its role list and watch Pods.
