apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - exporter.yaml
images:
  # Name the image that you pushed.
  - name: localhost/resource-topology-exporter
    newName: localhost/resource-topology-exporter
    # newTag: v1
