apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
# The Deployment never runs two at once.
leaderElection: {leaderElect: false}
profiles:
  - schedulerName: topology-aware
    plugins:
      multiPoint:
        enabled: [{name: NodeResourceTopologyMatch}]
    pluginConfig:
      - name: NodeResourceTopologyMatch
        args:
          # This turns the cache on. Without it, two pods that come together are given the same CPUs.
          cacheResyncPeriodSeconds: 1
          cache:
            # The chart's scheduler.fingerprintMethod: with-exclusive-resources.
            resyncMethod: OnlyExclusiveResources
            # The chart's scheduler.informerMode.
            informerMode: Dedicated
            # Another scheduler's pod closes its node until the next resync only if it can hold something in a zone.
            foreignPodsDetect: OnlyExclusiveResources
            # With the default, All, the scheduler keeps a core busy for good once the API server ends its watch.
            # With this it learns of a kubelet's new policy only at that node's next resync.
            resyncScope: OnlyResources
