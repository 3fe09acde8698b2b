MODULE  := github.com/resourcetopologyexporter/resource-topology-exporter
VERSION ?= $(shell cat internal/support/version/VERSION)
# grpcnotrace leaves out gRPC's HTML tracing pages, whose templates defeat the linker's dead code removal.
GO_BUILD := CGO_ENABLED=0 go build -tags grpcnotrace -trimpath -ldflags '-s -w -X $(MODULE)/internal/support/version.stamp=$(VERSION)'
OTHER_PROGRAMS := ./cmd/kubelet-relay ./cmd/topology-gate ./cmd/kubectl-nrt
# Downloaded programs, such as etcd and kube-apiserver, go here.
TOOLS ?= $(CURDIR)/.tools

.DEFAULT_GOAL := help
.PHONY: help build lint clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  %-15s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

build: ## Build the exporter, its relay, the gate and the kubectl plugin into bin/
	$(GO_BUILD) -o bin/ ./cmd/resource-topology-exporter $(OTHER_PROGRAMS)

# The linter's cache holds absolute paths. Shared with a checkout that has since moved or gone, it reports false findings.
lint: ## Run go vet, golangci-lint and actionlint
	go vet ./...
	GOLANGCI_LINT_CACHE=$(CURDIR)/.tools/lint-cache/$(subst /,_,$(CURDIR)) golangci-lint run
	actionlint .github/workflows/*.yml

clean: ## Remove what was built
	rm -rf bin dist

include $(wildcard test/test.mk test/e2e/e2e.mk deploy/deploy.mk)
