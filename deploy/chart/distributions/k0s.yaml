kubelet:
  dir: /var/lib/k0s/kubelet
  configFile: /run/k0s/kubelet/config.yaml
