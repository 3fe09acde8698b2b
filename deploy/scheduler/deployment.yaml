apiVersion: apps/v1
kind: Deployment
metadata: {name: topology-aware-scheduler, namespace: kube-system}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector: {matchLabels: {app.kubernetes.io/name: topology-aware-scheduler}}
  template:
    metadata: {labels: {app.kubernetes.io/name: topology-aware-scheduler}}
    spec:
      serviceAccountName: topology-aware-scheduler
      priorityClassName: system-cluster-critical
      containers:
        - name: scheduler
          image: registry.k8s.io/scheduler-plugins/kube-scheduler
          command: [/bin/kube-scheduler, --config=/etc/scheduler/config.yaml]
          readinessProbe:
            httpGet: {path: /readyz, port: 10259, scheme: HTTPS}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 100m, memory: 128Mi}
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
            seccompProfile: {type: RuntimeDefault}
          volumeMounts: [{name: config, mountPath: /etc/scheduler, readOnly: true}]
      volumes: [{name: config, configMap: {name: topology-aware-scheduler}}]
