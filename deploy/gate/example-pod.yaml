apiVersion: v1
kind: Pod
metadata: {name: placed-by-zone}
spec:
  schedulerName: topology-gate
  containers:
    - name: app
      image: registry.k8s.io/pause:3.10
      # Limits alone make the pod Guaranteed, and whole CPUs get it CPUs of its own.
      resources:
        limits: {cpu: 2, memory: 128Mi}
