# This kubelet runs inside kubelite and is set by flags alone, which only /configz shows. That needs 1.33.
kubelet:
  dir: /var/snap/microk8s/common/var/lib/kubelet
  configz:
    enabled: true
