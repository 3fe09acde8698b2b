# k3s writes drop-ins from 1.32 on. Its kubelet runs inside the k3s process, so the relay cannot see what is given with
# --kubelet-arg, and doctor warns of that. From 1.33 on, set kubelet.configz.enabled, which shows those too.
kubelet:
  configFile: ""
  configDir: /var/lib/rancher/k3s/agent/etc/kubelet.conf.d
