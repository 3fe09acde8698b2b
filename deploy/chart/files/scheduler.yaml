# The configuration of a stock kube-scheduler that asks the gate. The chart adds its lease, and can change its name.
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
# The scheduler cuts the list of nodes before it asks an extender, and seeks no more if that leaves none.
percentageOfNodesToScore: 100
# A pod that the gate wakes is tried once its backoff is over.
podMaxBackoffSeconds: 1
profiles:
  - schedulerName: topology-gate
    plugins:
      # This one favours an empty node, where the gate wants to keep its zones whole.
      score: {disabled: [{name: NodeResourcesBalancedAllocation}]}
extenders:
  - urlPrefix: http://127.0.0.1:8888
    filterVerb: filter
    prioritizeVerb: prioritize
    preemptVerb: preempt
    bindVerb: bind
    nodeCacheCapable: true
    # With true, a binding that the gate refuses would go to the default binder.
    ignorable: false
    # Being aligned then counts for more than an emptier node does.
    weight: 5
