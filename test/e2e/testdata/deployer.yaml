# The arguments and mounts that the topology-aware scheduling deployer gives an exporter.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: resource-topology-exporter}
spec:
  selector: {matchLabels: {name: resource-topology}}
  template:
    metadata: {labels: {name: resource-topology}}
    spec:
      serviceAccountName: rte
      readinessGates: [{conditionType: PodresourcesFetched}, {conditionType: NodeTopologyUpdated}]
      containers:
        - name: exporter
          image: localhost/resource-topology-exporter:dev
          command: [/bin/resource-topology-exporter]
          args:
            - --sleep-interval=10s
            - --sysfs=/host-sys
            - --podresources-socket=unix:///host-podresources/kubelet.sock
            - -v=2
            - --pods-fingerprint=true
            - --notify-file=/host-run-rte/notify
            - --kubelet-config-file=/host-var-lib-kubelet/config.yaml
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: REFERENCE_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            - {name: REFERENCE_POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: REFERENCE_CONTAINER_NAME, value: exporter}
          volumeMounts:
            - {name: sys, mountPath: /host-sys, readOnly: true}
            - {name: podresources, mountPath: /host-podresources}
            - {name: notify, mountPath: /host-run-rte}
            - {name: kubelet, mountPath: /host-var-lib-kubelet, readOnly: true}
      volumes:
        - {name: sys, hostPath: {path: /sys}}
        - {name: podresources, hostPath: {path: /var/lib/kubelet/pod-resources}}
        - {name: notify, hostPath: {path: /run/rte, type: DirectoryOrCreate}}
        - {name: kubelet, hostPath: {path: /var/lib/kubelet}}
