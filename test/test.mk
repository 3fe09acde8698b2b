.PHONY: test demo bench bench-recovery bench-parts bench-fleet bench-nodes soak

export TOOLS
TEST_TAGS := -tags grpcnotrace
# The binary that the benchmarks measure.
EXPORTER ?= bin/resource-topology-exporter
MEASURE = EXPORTER=$(abspath $(EXPORTER)) go test $(TEST_TAGS) -run '^$$' -benchtime 1x -timeout 30m ./test/bench -bench

test: ## Run the unit and integration tests, with the race detector
	go test $(TEST_TAGS) -race -count 1 -timeout 20m ./...

demo: build ## Run the exporter between a simulated kubelet and a real API server
	@go build $(TEST_TAGS) -o bin/demo ./test/demo
	@bin/demo $(DEMO_FLAGS)

bench: build ## Measure freshness, footprint and API cost; EXPORTER=path measures another binary
	$(MEASURE) Targets

bench-recovery: build ## Measure how soon the object is right again after each fault
	$(MEASURE) Recovery

bench-parts: build ## Measure the accounting, with allocations, and what each write verb costs the API server
	go test $(TEST_TAGS) -run '^$$' ./test/bench -bench Accounting
	$(MEASURE) WriteVerbs

bench-fleet: build ## Measure what 200 exporters cost one API server
	$(MEASURE) Fleet

bench-nodes: build ## Measure the nodes subcommand on a cluster of 5,000 nodes
	$(MEASURE) Overview

soak: build ## Check that memory and descriptors stay flat through 15 minutes of churn
	$(MEASURE) Soak
