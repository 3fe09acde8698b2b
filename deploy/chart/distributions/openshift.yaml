kubelet:
  configFile: /etc/kubernetes/kubelet.conf
  configDir: /etc/openshift/kubelet.conf.d
# As the numaresources-operator sets its scheduler on recent releases.
scheduler:
  informerMode: Shared
seLinuxType: container_device_plugin_t
openShiftSCC: true
