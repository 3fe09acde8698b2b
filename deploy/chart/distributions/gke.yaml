# The relay mounts the config file's directory, which also holds the node's bootstrap credentials (kube-env).
# From 1.33 on, kubelet.configz.enabled does without that mount.
kubelet:
  configFile: /home/kubernetes/kubelet-config.yaml
priorityClassQuota: true
