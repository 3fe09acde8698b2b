# RKE2 writes drop-ins from 1.32 on. Before that it passes only flags, which the relay reads too.
kubelet:
  configFile: ""
  configDir: /var/lib/rancher/rke2/agent/etc/kubelet.conf.d
