# A plain Prometheus rule file, for a cluster that runs the gate. The chart wraps it in a PrometheusRule.
groups:
  - name: topology-gate
    rules:
      - alert: TopologyGateDown
        expr: absent(topology_gate_ready == 1)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: No gate is running and following the cluster.
          description: Pods are bound unjudged and may be rejected, and those of the gate's own scheduler wait. Read the events and the log of the gate's pod.
      - alert: TopologyGateCannotJudgeNodes
        expr: max by (cause) (topology_gate_unjudged_nodes{cause="objectIsStale"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The objects of {{ $value }} nodes have stopped following their pods.
          description: The gate lets pods onto these nodes unjudged. `kubectl nrt nodes` shows fingerprints that differ; look at the exporters there.
      - alert: TopologyGatePassesPodsUnjudged
        expr: sum by (verdict) (increase(topology_gate_verdicts_total{verb="validate", verdict=~"objectIsMissing|gateIsCutOff"}[30m])) > 0
        for: 15m
        labels: {severity: info}
        annotations:
          summary: Pods that may hold a zone were bound unjudged ({{ $labels.verdict }}).
          description: Either their nodes run no exporter, which `kubectl nrt nodes` shows, or the gate got no answer from the API server.
      - alert: TopologyGateCannotWakePods
        expr: sum(rate(topology_gate_wakes_total{result="failed"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The gate cannot annotate the pods that there is room for.
          description: They wait up to five minutes longer. The gate's log has the API server's answer.
      - alert: TopologyGateCertificateExpiring
        expr: min(topology_gate_certificate_expiry_timestamp_seconds) - time() < 14 * 86400
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The certificate of the gate's webhook ends within two weeks.
          description: After that every binding passes unjudged. `helm upgrade` renews the chart's own certificate.
