kubelet:
  configFile: /etc/kubernetes/kubelet.yaml
