.PHONY: test test-scheduler demo bench bench-sizes bench-recovery bench-parts bench-fleet bench-nodes bench-gate bench-bursts soak

export TOOLS
TEST_TAGS := -tags grpcnotrace
# The programs that the benchmarks measure. With RELAY= the exporter reads the kubelet's directory itself.
EXPORTER ?= bin/resource-topology-exporter
RELAY    ?= bin/kubelet-relay
MEASURE = EXPORTER=$(abspath $(EXPORTER)) RELAY=$(abspath $(RELAY)) NFD=$(abspath $(NFD)) UPSTREAM=$(abspath $(UPSTREAM)) \
  $(PRODUCT_TEST) -v -run '^$$' -benchtime 1x -timeout 2h ./test/bench -bench

test: ## Run the unit and integration tests, with the race detector
	go test $(TEST_TAGS) -race -count 1 -timeout 20m ./...

test-scheduler: ## Test with real schedulers: SCHEDULER=path, or KAI=path and KAI_CRDS=directory
	$(if $(SCHEDULER)$(KAI),,$(error name a scheduler's binary with SCHEDULER=path or KAI=path))
	SCHEDULER=$(abspath $(SCHEDULER)) KAI=$(abspath $(KAI)) KAI_CRDS=$(abspath $(KAI_CRDS)) $(PRODUCT_TEST) -v -timeout 20m ./test/scheduler

demo: build ## Run the exporter and the gate between a simulated kubelet and a real API server
	@go build $(TEST_TAGS) -o bin/demo ./test/demo
	@bin/demo $(DEMO_FLAGS)

bench: build ## Measure freshness, footprint and API cost, beside the peers in NFD=path and UPSTREAM=path
	$(MEASURE) 'Targets|LargeNode|Annotations|APICost'

bench-sizes: build ## Measure a node with 60,000 device ids, and one with 3,000 finished Pods
	$(MEASURE) Sizes

bench-recovery: build ## Measure how soon the object is right again after each fault
	$(MEASURE) Recovery

bench-parts: build ## Measure the accounting, with allocations, and what each write verb costs the API server
	go test $(TEST_TAGS) -run '^$$' ./test/bench -bench Accounting
	$(MEASURE) WriteVerbs

bench-fleet: build ## Measure what 200 exporters cost one API server
	$(MEASURE) Fleet

bench-nodes: build ## Measure nodes and why on a cluster of 5,000 nodes, and fit on a node of many zones
	$(MEASURE) 'Overview|Verdict|Fit'

bench-gate: build ## Measure the gate's webhook, and its filter among 5,000 nodes and 100,000 Pods
	$(MEASURE) 'GateWebhook|GateFilter'

bench-bursts: build ## Place bursts of pinned pods on 200 nodes with the gate, without it, and with SCHEDULER=path
	SCHEDULER=$(abspath $(SCHEDULER)) $(MEASURE) Bursts

soak: build ## Check that memory and descriptors stay flat through 15 minutes of churn
	$(MEASURE) Soak
