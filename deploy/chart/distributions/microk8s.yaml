# This kubelet is set by flags alone, which only /configz shows.
kubelet:
  dir: /var/snap/microk8s/common/var/lib/kubelet
  configz:
    enabled: true
  maskedDirs: [pods, plugins]
