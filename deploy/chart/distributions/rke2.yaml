kubelet:
  configFile: ""
  configDir: /var/lib/rancher/rke2/agent/etc/kubelet.conf.d
  maskedDirs: [pods, plugins]
