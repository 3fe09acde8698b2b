rule_files: [../../../deploy/chart/files/gate-alerts.yaml]
evaluation_interval: 1m
tests:
  - name: lasting faults
    interval: 1m
    input_series:
      - {series: topology_gate_ready, values: 0x40}
      - {series: 'topology_gate_unjudged_nodes{cause="objectIsStale"}', values: 2x40}
      - {series: topology_gate_silent_nodes, values: 1x40}
      - {series: 'topology_gate_unjudged_bindings_total{cause="objectIsMissing"}', values: 0+1x40}
      - {series: 'topology_gate_unjudged_bindings_total{cause="gateIsUnreachable"}', values: 0x9 1x30}
      - {series: 'topology_gate_nominations_total{result="failed"}', values: 0x40}
      - {series: 'topology_gate_evictions_total{result="failed"}', values: 0+1x40}
      - {series: 'topology_gate_wakes_total{result="failed"}', values: 0+1x40}
      - {series: topology_gate_certificate_expiry_timestamp_seconds, values: 1000000x40}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 4m, exp_samples: []}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="TopologyGateDown"}', value: 1}
          - {labels: '{alertname="TopologyGateIsNotReached"}', value: 1}
          - {labels: '{alertname="TopologyGateCannotJudgeNodes"}', value: 1}
          - {labels: '{alertname="TopologyGateCannotSteerOrEvict"}', value: 1}
          - {labels: '{alertname="TopologyGatePassesPodsUnjudged"}', value: 1}
          - {labels: '{alertname="TopologyGateCannotWakePods"}', value: 1}
          - {labels: '{alertname="TopologyGateCertificateExpiring"}', value: 1}
  - name: passing faults, and nodes that run no exporter on purpose
    interval: 1m
    input_series:
      - {series: topology_gate_ready, values: 0 0 1x38}
      - {series: 'topology_gate_unjudged_nodes{cause="objectIsStale"}', values: 1 1 0x38}
      - {series: 'topology_gate_unjudged_nodes{cause="objectIsMissing"}', values: 3x40}
      - {series: topology_gate_silent_nodes, values: 1 1 0x38}
      - {series: 'topology_gate_unjudged_bindings_total{cause="gateIsUnreachable"}', values: 3x40}
      - {series: 'topology_gate_nominations_total{result="failed"}', values: 0 1x39}
      - {series: 'topology_gate_evictions_total{result="failed"}', values: 0x40}
      - {series: 'topology_gate_wakes_total{result="failed"}', values: 0 1x39}
      - {series: topology_gate_certificate_expiry_timestamp_seconds, values: 2000000x40}
    promql_expr_test:
      - {expr: 'max_over_time(ALERTS{alertstate="firing"}[40m])', eval_time: 39m, exp_samples: []}
