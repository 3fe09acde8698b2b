# Amazon Linux 2023.
kubelet:
  configFile: /etc/kubernetes/kubelet/config.json
  configDir: /etc/kubernetes/kubelet/config.json.d
