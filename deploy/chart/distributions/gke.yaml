kubelet:
  configFile: /home/kubernetes/kubelet-config.yaml
priorityClassQuota: true
