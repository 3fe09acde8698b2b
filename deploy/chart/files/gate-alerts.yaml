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
      - alert: TopologyGateIsNotReached
        expr: max(increase(topology_gate_unjudged_bindings_total{cause="gateIsUnreachable"}[15m])) > 0
        labels: {severity: critical}
        annotations:
          summary: Pods that hold a zone are bound without the gate's being asked.
          description: The kubelet may reject them. `kubectl nrt doctor` tests the webhook's path. Bindings in namespaces that its selector leaves out count too.
      - alert: TopologyGateCannotJudgeNodes
        expr: max(topology_gate_silent_nodes) + max(topology_gate_unjudged_nodes{cause="objectIsStale"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The objects of {{ $value }} nodes have stopped following their pods.
          description: The gate judges these nodes by their Pods and preempts on none; after a reboot it lets pods through unjudged. `kubectl nrt doctor` names the exporters.
      - alert: TopologyGatePassesPodsUnjudged
        expr: sum by (cause) (increase(topology_gate_unjudged_bindings_total{cause!="gateIsUnreachable"}[30m])) > 0
        for: 15m
        labels: {severity: info}
        annotations:
          summary: Pods that may hold a zone were bound unjudged ({{ $labels.cause }}).
          description: The gate's log names the nodes, and docs/gate.md has each cause.
      - alert: TopologyGateCannotSteerOrEvict
        expr: sum(rate(topology_gate_nominations_total{result="failed"}[5m])) + sum(rate(topology_gate_evictions_total{result="failed"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The gate cannot nominate nodes for waiting pods, or cannot evict their victims.
          description: Those pods may wait beside room. The gate's log has the API server's answer.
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
