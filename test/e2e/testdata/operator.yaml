# As the numaresources-operator runs an exporter: the policy comes from a ConfigMap, the notification file has no
# directory, and a second container idles in the image's shell.
apiVersion: v1
kind: ConfigMap
metadata: {name: rte}
data:
  config.yaml: |
    kubelet: {topologyManagerPolicy: single-numa-node, topologyManagerScope: container}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: resource-topology-exporter}
spec:
  selector:
    matchLabels: {name: resource-topology}
  template:
    metadata:
      labels: {name: resource-topology}
      annotations: {kubectl.kubernetes.io/default-container: exporter}
    spec:
      serviceAccountName: rte
      readinessGates:
        - conditionType: PodresourcesFetched
        - conditionType: NodeTopologyUpdated
      containers:
        - name: shared-pool-container
          image: localhost/resource-topology-exporter:dev
          command: [/bin/sh, -c, "while true; do sleep 30s; done"]
        - name: exporter
          image: localhost/resource-topology-exporter:dev
          command: [/bin/resource-topology-exporter]
          args:
            - --sleep-interval=10s
            - --sysfs=/host-sys
            - --podresources-socket=unix:///host-podresources/kubelet.sock
            - --notify-file=/run/rte/notify
            - --metrics-mode=httptls
            - --refresh-node-resources
            - --add-nrt-owner=false
            - --pods-fingerprint
            - --pods-fingerprint-method=with-exclusive-resources
          env:
            - {name: PFP_STATUS_DUMP, value: /run/pfpstatus}
            - {name: REFERENCE_CONTAINER_NAME, value: shared-pool-container}
            - {name: REFERENCE_POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: REFERENCE_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
          volumeMounts:
            - {name: config, mountPath: /etc/resource-topology-exporter}
            - {name: status, mountPath: /run/pfpstatus}
            - {name: sys, mountPath: /host-sys, readOnly: true}
            - {name: podresources, mountPath: /host-podresources}
      volumes:
        - {name: config, configMap: {name: rte}}
        - {name: status, emptyDir: {medium: Memory}}
        - {name: sys, hostPath: {path: /sys}}
        - {name: podresources, hostPath: {path: /var/lib/kubelet/pod-resources}}
