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
          description: What the init containers of new pods hold is offered as free meanwhile. Read the log of the pod's relay container.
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
