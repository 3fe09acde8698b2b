DIST      ?= dist
IMAGE     ?= localhost/resource-topology-exporter:$(VERSION)
IMAGE_TAR ?= $(DIST)/image.tar
ARCHES    ?= amd64 arm64
# Workstations, for which only the kubectl plugin is built.
PLUGIN_PLATFORMS ?= darwin_amd64 darwin_arm64 windows_amd64
# Where the files of `make dist` will be published.
RELEASE_URL ?= https://$(MODULE)/releases/download/$(VERSION)

# What the image has beside the daemon.
IMAGE_PROGRAMS := ./cmd/kubelet-relay ./cmd/topology-gate ./hack/toolbox

# Tools and the tests below are compiled without cgo and paths, as the product is, to share a build cache.
PRODUCT_TEST := CGO_ENABLED=0 go test -trimpath -tags e2e,grpcnotrace -count=1
# The version of the real node. NODE_TOOLS=DIR takes the programs in DIR/bin instead.
DEFAULT_KUBERNETES := 1.34.3
KUBERNETES   ?= $(DEFAULT_KUBERNETES)
NODE_TOOLS   ?= $(TOOLS)/node$(addprefix -,$(filter-out $(DEFAULT_KUBERNETES),$(KUBERNETES)))
WITH_TOOLS   := PATH="$(CURDIR)/bin:$(abspath $(NODE_TOOLS))/bin:$$PATH"

.PHONY: image dist manifests node-tools test-deploy test-release

image: ## Build the OCI image into dist/image.tar; with PUSH=1 IMAGE=registry/name:tag, push it
	for arch in $(ARCHES); do \
	  export GOOS=linux GOARCH=$$arch; $(GO_BUILD) -o $(DIST)/image/$$arch/ ./cmd/resource-topology-exporter $(IMAGE_PROGRAMS) || exit; \
	done
	hack/licenses.sh ./cmd/resource-topology-exporter $(IMAGE_PROGRAMS) >$(DIST)/image/LICENSES
	CGO_ENABLED=0 go run -trimpath ./hack/image -name $(IMAGE) -version $(VERSION) -binaries $(DIST)/image \
	  -licenses $(DIST)/image/LICENSES $(if $(filter 1,$(PUSH)),-push,-tar $(IMAGE_TAR)) $(ARCHES)
	rm -r $(DIST)/image

dist: ## Build the image, the chart, the archives, a krew manifest and their checksums into dist/ (needs Helm)
	@$(WITH_TOOLS) helm version --short
	$(MAKE) image PUSH= IMAGE_TAR=$(DIST)/image.tar
	rm -rf $(DIST)/stage
	for arch in $(ARCHES); do \
	  export GOOS=linux GOARCH=$$arch; $(GO_BUILD) -o $(DIST)/stage/linux_$$arch/ ./cmd/resource-topology-exporter $(OTHER_PROGRAMS) || exit; \
	done
	for platform in $(PLUGIN_PLATFORMS); do \
	  GOOS=$${platform%_*} GOARCH=$${platform#*_} $(GO_BUILD) -o $(DIST)/stage/$$platform/ ./cmd/kubectl-nrt || exit; \
	done
	hack/licenses.sh ./cmd/... >$(DIST)/stage/LICENSES
	$(WITH_TOOLS) hack/dist.sh $(DIST)/stage $(DIST) $(VERSION) $(IMAGE) $(RELEASE_URL)
	rm -r $(DIST)/stage

manifests: ## Render deploy/manifests from the chart, and copy the version and the CRD into the chart
	$(WITH_TOOLS) hack/manifests.sh

node-tools:
	hack/node-tools.sh $(abspath $(NODE_TOOLS)) $(KUBERNETES)

test-deploy: build node-tools ## Test the chart, manifest drift, the alerts and the dashboard (needs Prometheus)
	$(WITH_TOOLS) hack/manifests.sh --check
	$(WITH_TOOLS) $(PRODUCT_TEST) ./test/chart ./test/monitoring

test-release: node-tools ## Test the pushed image, the files of make dist, and an install from the source alone
	$(WITH_TOOLS) $(PRODUCT_TEST) -timeout 20m ./test/release
