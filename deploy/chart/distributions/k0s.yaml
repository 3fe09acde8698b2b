# Before k0s 1.32, configFile is /var/lib/k0s/kubelet-config.yaml.
kubelet:
  dir: /var/lib/k0s/kubelet
  configFile: /run/k0s/kubelet/config.yaml
