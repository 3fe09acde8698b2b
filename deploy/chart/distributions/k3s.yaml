kubelet:
  configFile: ""
  configDir: /var/lib/rancher/k3s/agent/etc/kubelet.conf.d
  maskedDirs: [pods, plugins]
