# Rendered from deploy/chart by make manifests. Do not edit.
---
# Source: resource-topology-exporter/crds/noderesourcetopologies.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    api-approved.kubernetes.io: https://github.com/kubernetes/enhancements/pull/1870
    controller-gen.kubebuilder.io/version: v0.11.2
  creationTimestamp: null
  name: noderesourcetopologies.topology.node.k8s.io
spec:
  group: topology.node.k8s.io
  names:
    kind: NodeResourceTopology
    listKind: NodeResourceTopologyList
    plural: noderesourcetopologies
    shortNames:
    - node-res-topo
    singular: noderesourcetopology
  scope: Cluster
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: NodeResourceTopology describes node resources and their topology.
        properties:
          apiVersion:
            description: 'APIVersion defines the versioned schema of this representation
              of an object. Servers should convert recognized schemas to the latest
              internal value, and may reject unrecognized values. More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources'
            type: string
          kind:
            description: 'Kind is a string value representing the REST resource this
              object represents. Servers may infer this from the endpoint the client
              submits requests to. Cannot be updated. In CamelCase. More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds'
            type: string
          metadata:
            type: object
          topologyPolicies:
            items:
              type: string
            type: array
          zones:
            description: ZoneList contains an array of Zone objects.
            items:
              description: Zone represents a resource topology zone, e.g. socket,
                node, die or core.
              properties:
                attributes:
                  description: AttributeList contains an array of AttributeInfo objects.
                  items:
                    description: AttributeInfo contains one attribute of a Zone.
                    properties:
                      name:
                        type: string
                      value:
                        type: string
                    required:
                    - name
                    - value
                    type: object
                  type: array
                costs:
                  description: CostList contains an array of CostInfo objects.
                  items:
                    description: CostInfo describes the cost (or distance) between
                      two Zones.
                    properties:
                      name:
                        type: string
                      value:
                        format: int64
                        type: integer
                    required:
                    - name
                    - value
                    type: object
                  type: array
                name:
                  type: string
                parent:
                  type: string
                resources:
                  description: ResourceInfoList contains an array of ResourceInfo
                    objects.
                  items:
                    description: ResourceInfo contains information about one resource
                      type.
                    properties:
                      allocatable:
                        anyOf:
                        - type: integer
                        - type: string
                        description: Allocatable quantity of the resource, corresponding
                          to allocatable in node status, i.e. total amount of this
                          resource available to be used by pods.
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                      available:
                        anyOf:
                        - type: integer
                        - type: string
                        description: Available is the amount of this resource currently
                          available for new (to be scheduled) pods, i.e. Allocatable
                          minus the resources reserved by currently running pods.
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                      capacity:
                        anyOf:
                        - type: integer
                        - type: string
                        description: Capacity of the resource, corresponding to capacity
                          in node status, i.e. total amount of this resource that
                          the node has.
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                      name:
                        description: Name of the resource.
                        type: string
                    required:
                    - allocatable
                    - available
                    - capacity
                    - name
                    type: object
                  type: array
                type:
                  type: string
              required:
              - name
              - type
              type: object
            type: array
        required:
        - topologyPolicies
        - zones
        type: object
    served: true
    storage: false
  - name: v1alpha2
    schema:
      openAPIV3Schema:
        description: NodeResourceTopology describes node resources and their topology.
        properties:
          apiVersion:
            description: 'APIVersion defines the versioned schema of this representation
              of an object. Servers should convert recognized schemas to the latest
              internal value, and may reject unrecognized values. More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources'
            type: string
          attributes:
            description: AttributeList contains an array of AttributeInfo objects.
            items:
              description: AttributeInfo contains one attribute of a Zone.
              properties:
                name:
                  type: string
                value:
                  type: string
              required:
              - name
              - value
              type: object
            type: array
          kind:
            description: 'Kind is a string value representing the REST resource this
              object represents. Servers may infer this from the endpoint the client
              submits requests to. Cannot be updated. In CamelCase. More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds'
            type: string
          metadata:
            type: object
          topologyPolicies:
            description: 'DEPRECATED (to be removed in v1beta1): use top level attributes
              if needed'
            items:
              type: string
            type: array
          zones:
            description: ZoneList contains an array of Zone objects.
            items:
              description: Zone represents a resource topology zone, e.g. socket,
                node, die or core.
              properties:
                attributes:
                  description: AttributeList contains an array of AttributeInfo objects.
                  items:
                    description: AttributeInfo contains one attribute of a Zone.
                    properties:
                      name:
                        type: string
                      value:
                        type: string
                    required:
                    - name
                    - value
                    type: object
                  type: array
                costs:
                  description: CostList contains an array of CostInfo objects.
                  items:
                    description: CostInfo describes the cost (or distance) between
                      two Zones.
                    properties:
                      name:
                        type: string
                      value:
                        format: int64
                        type: integer
                    required:
                    - name
                    - value
                    type: object
                  type: array
                name:
                  type: string
                parent:
                  type: string
                resources:
                  description: ResourceInfoList contains an array of ResourceInfo
                    objects.
                  items:
                    description: ResourceInfo contains information about one resource
                      type.
                    properties:
                      allocatable:
                        anyOf:
                        - type: integer
                        - type: string
                        description: Allocatable quantity of the resource, corresponding
                          to allocatable in node status, i.e. total amount of this
                          resource available to be used by pods.
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                      available:
                        anyOf:
                        - type: integer
                        - type: string
                        description: Available is the amount of this resource currently
                          available for new (to be scheduled) pods, i.e. Allocatable
                          minus the resources reserved by currently running pods.
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                      capacity:
                        anyOf:
                        - type: integer
                        - type: string
                        description: Capacity of the resource, corresponding to capacity
                          in node status, i.e. total amount of this resource that
                          the node has.
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                      name:
                        description: Name of the resource.
                        type: string
                    required:
                    - allocatable
                    - available
                    - capacity
                    - name
                    type: object
                  type: array
                type:
                  type: string
              required:
              - name
              - type
              type: object
            type: array
        required:
        - zones
        type: object
    served: true
    storage: true

---
# Source: resource-topology-exporter/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: resource-topology-exporter
  name: resource-topology-exporter
  labels:
    app.kubernetes.io/name: resource-topology-exporter
    app.kubernetes.io/instance: resource-topology-exporter
---
# Source: resource-topology-exporter/templates/configmap.yaml
# Settings are files, not arguments, so that `inspect` and `doctor` find them under `kubectl exec`.
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: resource-topology-exporter
  name: resource-topology-exporter
  labels:
    app.kubernetes.io/name: resource-topology-exporter
    app.kubernetes.io/instance: resource-topology-exporter
data:
  config.yaml: |
    resourceMonitor:
      sysfsRoot: /host/sys
      podSetFingerprintMethod: with-exclusive-resources
      refreshNodeResources: true
    scheduler:
      informerMode: Dedicated
      generation: v0.35
    topologyExporter:
      podResourcesSocketPath: "unix:///var/lib/kubelet/pod-resources/kubelet.sock"
      relayDir: /run/relay
      notifyFilePath: /run/rte/notify
      podReadinessEnable: false
      healthAddress: ":8081"
      metricsMode: http
      metricsPort: 2112
  overrides.yaml: |
    {}
  extra.yaml: |
    podExclude: []
    resourceExclude: {}

---
# Source: resource-topology-exporter/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: resource-topology-exporter
  labels:
    app.kubernetes.io/name: resource-topology-exporter
    app.kubernetes.io/instance: resource-topology-exporter
rules:
  - apiGroups: [topology.node.k8s.io]
    resources: [noderesourcetopologies]
    verbs: [get, list, watch, create, update]
  - apiGroups: [""]
    resources: [nodes, pods]
    verbs: [list, watch]
---
# Source: resource-topology-exporter/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: resource-topology-exporter
  labels:
    app.kubernetes.io/name: resource-topology-exporter
    app.kubernetes.io/instance: resource-topology-exporter
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: resource-topology-exporter}
subjects:
  - kind: ServiceAccount
    name: resource-topology-exporter
    namespace: resource-topology-exporter

---
# Source: resource-topology-exporter/templates/daemonset.yaml
apiVersion: apps/v1
kind: DaemonSet
metadata:
  namespace: resource-topology-exporter
  name: resource-topology-exporter
  labels:
    app.kubernetes.io/name: resource-topology-exporter
    app.kubernetes.io/instance: resource-topology-exporter
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: resource-topology-exporter
      app.kubernetes.io/instance: resource-topology-exporter
  updateStrategy:
    rollingUpdate:
      # Two exporters on one node would overwrite each other.
      maxSurge: 0
      maxUnavailable: 10%
  template:
    metadata:
      labels:
        name: resource-topology
        app.kubernetes.io/name: resource-topology-exporter
        app.kubernetes.io/instance: resource-topology-exporter
      annotations:
        kubectl.kubernetes.io/default-container: exporter
        checksum/config: de80519489564bbd3d5d9a79ff987d603fa592a18f56143a50a6d553de07ac2a
    spec:
      serviceAccountName: resource-topology-exporter
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 10
      priorityClassName: system-node-critical
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
      - operator: Exists
      containers:
        # The kubelet starts containers in this order, so the copies are there when the exporter looks.
        - name: relay
          image: "localhost/resource-topology-exporter:v0.3.0"
          imagePullPolicy: IfNotPresent
          command: [/bin/kubelet-relay]
          args:
            - --out=/run/relay
            - --root=/host
            - --kubelet-dir=/var/lib/kubelet
            - --device-plugins-dir=/var/lib/kubelet/device-plugins
            - --config-file=/var/lib/kubelet/config.yaml
            - --config-dir=/etc/kubernetes/kubelet.conf.d
            - --proc-dir=/proc
          livenessProbe:
            exec: {command: [/bin/kubelet-relay, --check, --out=/run/relay]}
            periodSeconds: 30
            timeoutSeconds: 10
            failureThreshold: 2
          resources:
            limits:
              memory: 320Mi
            requests:
              cpu: 5m
              memory: 16Mi
          securityContext:
            # The kubelet's socket and state files belong to root; no capability is needed.
            runAsUser: 0
            runAsGroup: 0
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - name: relay-kubelet
              mountPath: "/host/var/lib/kubelet"
              readOnly: true
              mountPropagation: HostToContainer
            - name: relay-config-dir
              mountPath: "/host/etc/kubernetes/kubelet.conf.d"
              readOnly: true
              mountPropagation: HostToContainer
            - name: relay-proc
              mountPath: "/host/proc"
              readOnly: true
              recursiveReadOnly: IfPossible
            - name: relay
              mountPath: "/run/relay"
              readOnly: false
        - name: exporter
          image: "localhost/resource-topology-exporter:v0.3.0"
          imagePullPolicy: IfNotPresent
          command: [/bin/resource-topology-exporter]
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: REFERENCE_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: REFERENCE_POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: REFERENCE_CONTAINER_NAME
              value: exporter
          ports:
            - {name: health, containerPort: 8081}
            - {name: metrics, containerPort: 2112}
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            limits:
              memory: 256Mi
            requests:
              cpu: 10m
              memory: 48Mi
          securityContext:
            # The kubelet's socket and state files belong to root; no capability is needed.
            runAsUser: 0
            runAsGroup: 0
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - name: token
              mountPath: "/var/run/secrets/kubernetes.io/serviceaccount"
              readOnly: true
            - name: config
              mountPath: "/etc/rte/daemon"
              readOnly: true
            - name: extra-config
              mountPath: "/etc/resource-topology-exporter"
              readOnly: true
            - name: sys-devices
              mountPath: "/host/sys/devices"
              readOnly: true
            - name: sys-kernel-mm
              mountPath: "/host/sys/kernel/mm"
              readOnly: true
            - name: pod-resources
              mountPath: "/var/lib/kubelet/pod-resources"
              readOnly: true
            - name: relay
              mountPath: "/run/relay"
              readOnly: true
            - name: notify
              mountPath: "/run/rte"
              readOnly: false
      volumes:
        - name: relay-kubelet
          hostPath:
            path: /var/lib/kubelet
            type: Directory
        - name: relay-config-dir
          hostPath:
            path: /etc/kubernetes/kubelet.conf.d
            type: DirectoryOrCreate
        - name: relay-proc
          hostPath:
            path: /proc
            type: Directory
        - name: token
          projected:
            sources:
            - serviceAccountToken:
                path: token
            - configMap:
                items:
                - key: ca.crt
                  path: ca.crt
                name: kube-root-ca.crt
            - downwardAPI:
                items:
                - fieldRef:
                    fieldPath: metadata.namespace
                  path: namespace
        - name: config
          configMap:
            items:
            - key: config.yaml
              path: config.yaml
            - key: overrides.yaml
              path: config.yaml.d/overrides.yaml
            name: resource-topology-exporter
        - name: extra-config
          configMap:
            items:
            - key: extra.yaml
              path: config.yaml
            name: resource-topology-exporter
        - name: sys-devices
          hostPath:
            path: /sys/devices
            type: Directory
        - name: sys-kernel-mm
          hostPath:
            path: /sys/kernel/mm
            type: Directory
        - name: pod-resources
          hostPath:
            path: /var/lib/kubelet/pod-resources
            type: Directory
        - name: relay
          emptyDir:
            medium: Memory
            sizeLimit: 272Mi
        - name: notify
          emptyDir:
            medium: Memory
            sizeLimit: 1Mi

---
# Source: resource-topology-exporter/templates/admission-policy.yaml
# RBAC cannot tell one node's exporter from another's. The names in its token can.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: resource-topology-exporter
  labels:
    app.kubernetes.io/name: resource-topology-exporter
    app.kubernetes.io/instance: resource-topology-exporter
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [topology.node.k8s.io]
        apiVersions: ["*"]
        resources: [noderesourcetopologies]
        operations: [CREATE, UPDATE]
  matchConditions:
    - name: is-exporter
      expression: request.userInfo.username == "system:serviceaccount:resource-topology-exporter:resource-topology-exporter"
  variables:
    - name: owner
      expression: 'request.resource.resource == "pods" ? "pod" : "node"'
    - name: ownNames
      expression: request.userInfo.?extra[?("authentication.kubernetes.io/" + variables.owner + "-name")].orValue([])
  validations:
    - expression: object.metadata.name in variables.ownNames
      reason: Forbidden
      messageExpression: '"an exporter may write only for the " + variables.owner + " that its token names"'
    # scheduler-plugins indexes a table of 64 by the zone's id, so one node could crash it for the whole cluster.
    - expression: variables.owner == "pod" || object.zones.size() <= 64 && object.zones.all(zone, zone.name.matches("^node-([1-5]?[0-9]|6[0-3])$"))
      reason: Forbidden
      message: an exporter may write only the zones node-0 to node-63
    # Kubernetes' parser of quantities takes hours over an exponent such as 1e-999999999, in every program that reads the object.
    - expression: >-
        variables.owner == "pod" || object.zones.all(zone, zone.?resources.orValue([]).all(r,
        [r.capacity, r.allocatable, r.available].all(amount, !string(amount).matches("[eE][-+]?[0-9]{3}"))))
      reason: Forbidden
      message: an exporter may not write an amount with an exponent of three digits or more
    # A finalizer would keep the object after its node is gone.
    - expression: object.metadata.?finalizers.orValue([]).all(name, oldObject != null && name in oldObject.metadata.?finalizers.orValue([]))
      reason: Forbidden
      message: an exporter may not add a finalizer
---
# Source: resource-topology-exporter/templates/admission-policy.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: resource-topology-exporter
  labels:
    app.kubernetes.io/name: resource-topology-exporter
    app.kubernetes.io/instance: resource-topology-exporter
spec:
  policyName: resource-topology-exporter
  validationActions: [Deny]
