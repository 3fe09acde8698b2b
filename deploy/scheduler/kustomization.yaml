# A second scheduler, named topology-aware, that places pods by the exporter's objects. See docs/install.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [rbac.yaml, deployment.yaml]
configMapGenerator:
  - name: topology-aware-scheduler
    namespace: kube-system
    files: [config.yaml]
images:
  - name: registry.k8s.io/scheduler-plugins/kube-scheduler
    # Choose the release of scheduler-plugins whose minor version is your cluster's.
    newTag: v0.34.7
