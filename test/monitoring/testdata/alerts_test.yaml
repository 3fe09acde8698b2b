rule_files: [../../../deploy/chart/files/alerts.yaml]
evaluation_interval: 1m
tests:
  # Node "bad" has every fault from the start. Node "good" has each for a few minutes at most.
  - interval: 1m
    input_series:
      - {series: 'up{job="resource-topology-exporter", instance="bad"}', values: 0x40}
      - {series: 'up{job="resource-topology-exporter", instance="good"}', values: 0 0 0 1x37}
      - {series: 'up{job="another", instance="unrelated"}', values: 0x40}
      - {series: 'rte_last_success_timestamp_seconds{node="bad"}', values: 0x40}
      - {series: 'rte_last_success_timestamp_seconds{node="good"}', values: 0 0 0 180+60x37}
      - {series: 'rte_cycle_failures_total{node="bad", stage="publish"}', values: 0+2x40}
      - {series: 'rte_cycle_failures_total{node="good", stage="scan"}', values: 0 3 9x38}
      - {series: 'rte_lost_pods{node="bad"}', values: 1x40}
      - {series: 'rte_lost_pods{node="good"}', values: 1 1 0x38}
      - {series: 'rte_relay_up{node="bad"}', values: 0x40}
      - {series: 'rte_relay_up{node="good"}', values: 0 0 1x38}
      - {series: 'rte_publish_latency_seconds_bucket{node="bad", le="1"}', values: 0+1x40}
      - {series: 'rte_publish_latency_seconds_bucket{node="bad", le="10"}', values: 0+10x40}
      - {series: 'rte_publish_latency_seconds_bucket{node="bad", le="+Inf"}', values: 0+10x40}
      - {series: 'rte_publish_latency_seconds_bucket{node="good", le="1"}', values: 0+19x40}
      - {series: 'rte_publish_latency_seconds_bucket{node="good", le="10"}', values: 0+20x40}
      - {series: 'rte_publish_latency_seconds_bucket{node="good", le="+Inf"}', values: 0+20x40}
      - {series: 'rte_fingerprint_source_info{node="bad", source="kubelet"}', values: 1x40}
      - {series: 'rte_fingerprint_source_info{node="good", source="api"}', values: 1x40}
      - {series: 'rte_finding{node="bad", finding="deadDevicePlugin", severity="failure"}', values: 1x40}
      - {series: 'rte_finding{node="good", finding="deadDevicePlugin", severity="failure"}', values: 1 1 0x38}
      - {series: 'rte_finding{node="bad", finding="configWaitsForRestart", severity="failure"}', values: 1x40}
      - {series: 'rte_finding{node="good", finding="configWaitsForRestart", severity="failure"}', values: 1 1 0x38}
      - {series: 'rte_finding{node="bad", finding="configWaitsForRestart", severity="warning"}', values: 1x40}
      - {series: 'rte_finding{node="good", finding="configWaitsForRestart", severity="warning"}', values: 1 1 0x38}
      - {series: 'rte_finding{node="bad", finding="kubeletWouldNotStart", severity="failure"}', values: 1x40}
      - {series: 'rte_finding{node="good", finding="kubeletWouldNotStart", severity="failure"}', values: 1 1 0x38}
      - {series: 'rte_finding{node="bad", finding="podsInDoubt", severity="failure"}', values: 1x40}
      - {series: 'rte_finding{node="good", finding="podsInDoubt", severity="failure"}', values: 1 1 0x38}
      - {series: 'rte_finding{node="bad", finding="leakedCPUs", severity="warning"}', values: 1x40}
      - {series: 'rte_finding{node="good", finding="leakedCPUs", severity="warning"}', values: 1 1 0x38}
      - {series: 'rte_pods_rejected_total{node="bad", reason="TopologyAffinityError"}', values: 0x29 1x10}
      - {series: 'rte_pods_rejected_total{node="good", reason="TopologyAffinityError"}', values: 3x40}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 9m
        exp_samples: []
      - expr: count by (alertname, node, instance) (ALERTS{alertstate="firing"})
        eval_time: 35m
        exp_samples:
          - {labels: '{alertname="TopologyExporterDown", instance="bad"}', value: 1}
          - {labels: '{alertname="TopologyStale", node="bad"}', value: 1}
          - {labels: '{alertname="TopologyCyclesFailing", node="bad"}', value: 1}
          - {labels: '{alertname="TopologyPodsLost", node="bad"}', value: 1}
          - {labels: '{alertname="TopologyRelayDown", node="bad"}', value: 1}
          - {labels: '{alertname="TopologyDevicePluginDead", node="bad"}', value: 1}
          - {labels: '{alertname="TopologyRestartWouldKillPods", node="bad"}', value: 1}
          - {labels: '{alertname="TopologyConfigWaitsForRestart", node="bad"}', value: 1}
          - {labels: '{alertname="TopologyKubeletWouldNotStart", node="bad"}', value: 1}
          - {labels: '{alertname="TopologyPodsInDoubt", node="bad"}', value: 1}
          - {labels: '{alertname="TopologyCPUsLeaked", node="bad"}', value: 1}
          - {labels: '{alertname="TopologyPodsRejected", node="bad"}', value: 1}
          - {labels: '{alertname="TopologyPublishingSlow", node="bad"}', value: 1}
          - {labels: '{alertname="TopologyFingerprintFromKubelet", node="bad"}', value: 1}
      - expr: max_over_time(ALERTS{alertstate="firing", node="good"}[40m]) or max_over_time(ALERTS{alertstate="firing", instance="good"}[40m])
        eval_time: 40m
        exp_samples: []
