apiVersion: v1
kind: Pod
metadata:
  name: gpu-by-zone
  labels: {kai.scheduler/queue: default-queue}
spec:
  schedulerName: kai-scheduler
  containers:
    - name: app
      image: registry.k8s.io/pause:3.10
      # Limits alone make the pod Guaranteed, so its CPUs and memory are aligned with the GPU.
      resources:
        limits: {cpu: 4, memory: 1Gi, nvidia.com/gpu: 1}
