apiVersion: v1
kind: Pod
metadata: {name: placed-by-zone}
spec:
  containers:
    - name: app
      image: registry.k8s.io/pause:3.10
      resources:
        # Limits alone make the pod Guaranteed, and whole CPUs get it CPUs of its own.
        limits:
          cpu: 2
          memory: 128Mi
          hugepages-2Mi: 64Mi
          # Name a device that your nodes have, such as an SR-IOV pool or nvidia.com/gpu.
          example.com/nic: 1
