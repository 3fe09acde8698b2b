E2E_DIR := $(TOOLS)/e2e
# For example E2E_FLAGS='-run TestDefaultInstall'.
E2E_FLAGS ?=
# The scheduler of kubernetes-sigs/scheduler-plugins, as a static binary.
SCHEDULER ?=
# How many pods bench-pods and oracle make, and from which seed.
PODS   ?= 200
OFFERS ?= 500
SEED   ?= 1
# The zones of the node in oracle: 2, or 4 for the CPU manager's options.
ZONES  ?= 2
# Whether bench-pods has the gate, and the kubelet's topology policy there, if not single-numa-node.
GATE   ?= true
# Whether bench-pods runs the chart's own gate through an upgrade, the loss of a pod, and two minutes with no exporter.
UPSETS ?= false
POLICY ?=
# Another exporter for bench-pods: its image as an OCI archive, and its chart or its manifests.
PEER_IMAGE   ?=
PEER_INSTALL ?=
# How often test-preflight restarts the kubelet beside random pods, and whether it tries its 40 changes of configuration and a reboot.
RESTARTS ?= 36
CHANGES  ?= true
# The release that test-upgrade starts from, as a commit or tag.
PREVIOUS ?= be49f36

ON_NODE = $(WITH_TOOLS) KUBEBUILDER_ASSETS=$(E2E_DIR)/control-plane SCHEDULER=$(abspath $(SCHEDULER)) $(PRODUCT_TEST) -v ./test/e2e
NODE_ARGS = -args -tools $(TOOLS) -kubernetes $(abspath $(NODE_TOOLS))/bin

.PHONY: e2e test-preflight test-upgrade bench-pods oracle real-node

e2e: real-node ## Test the chart and the image on a real two-zone node under QEMU; KUBERNETES=1.30.3 picks its version
	$(ON_NODE) -timeout 40m $(E2E_FLAGS) $(NODE_ARGS)

test-upgrade: real-node ## Upgrade that node from the chart and image of the release PREVIOUS, beside pinned pods
	rm -rf $(E2E_DIR)/previous
	mkdir $(E2E_DIR)/previous
	git archive $(PREVIOUS) | tar -x -C $(E2E_DIR)/previous
	$(MAKE) -C $(E2E_DIR)/previous image ARCHES=amd64 VERSION=previous IMAGE=localhost/resource-topology-exporter:previous
	$(ON_NODE) -timeout 20m -run TestUpgrade $(NODE_ARGS) -previous $(E2E_DIR)/previous

test-preflight: real-node ## Compare the answers of preflight with what that node's kubelet does when it is restarted
	$(ON_NODE) -timeout 60m -run TestPreflight $(NODE_ARGS) -restarts $(RESTARTS) -changes=$(CHANGES) -seed $(SEED)

bench-pods: real-node ## Count rejected and waiting pods on that node, under the gate's scheduler, SCHEDULER=path, or KAI=path and KAI_CRDS=directory
	KAI=$(abspath $(KAI)) KAI_CRDS=$(abspath $(KAI_CRDS)) $(ON_NODE) -timeout 60m -run TestPodStream $(NODE_ARGS) \
	  -pods $(PODS) -seed $(SEED) -gate=$(GATE) -upsets=$(UPSETS) -policy=$(POLICY) \
	  $(if $(PEER_IMAGE),-image $(abspath $(PEER_IMAGE))) $(if $(PEER_INSTALL),-install $(abspath $(PEER_INSTALL)))

oracle: real-node ## Compare the answers of fit with what that node's kubelet does to random pods
	$(ON_NODE) -timeout 60m -run TestOracle $(E2E_FLAGS) $(NODE_ARGS) -zones $(ZONES) -offers $(OFFERS) -seed $(SEED)

# The API server is of the node's version too, since it may not be far ahead of a kubelet.
real-node: build node-tools
	hack/node-kernel.sh $(TOOLS)/kernel
	$(MAKE) image ARCHES=amd64 DIST=$(E2E_DIR) IMAGE=localhost/resource-topology-exporter:$(VERSION) IMAGE_TAR=$(E2E_DIR)/image.tar PUSH=
	GOOS=linux GOARCH=amd64 $(GO_BUILD) -o $(E2E_DIR)/device-plugin ./test/e2e/devices/plugin
	mkdir -p $(E2E_DIR)/control-plane
	ln -sf "$$(hack/control-plane.sh)/etcd" $(addprefix $(abspath $(NODE_TOOLS))/bin/,kube-apiserver kubectl) $(E2E_DIR)/control-plane
