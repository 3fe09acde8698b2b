.PHONY: test test-scheduler demo bench bench-sizes bench-recovery bench-parts bench-fleet bench-nodes bench-gate bench-bursts soak

export TOOLS
TEST_TAGS := -tags grpcnotrace
# The programs that the benchmarks measure. With RELAY= the exporter reads the kubelet's directory itself.
EXPORTER ?= bin/resource-topology-exporter
RELAY    ?= bin/kubelet-relay
# By default, those of one node.
BENCH    ?= Targets|LargeNode|Annotations|APICost

test: ## Run the unit and integration tests, with the race detector
	go test $(TEST_TAGS) -race -count 1 -timeout 20m ./...

test-scheduler: ## Test with real schedulers: SCHEDULER=path, KAI=path and KAI_CRDS=directory, or VOLCANO and VOLCANO_CRDS
	$(if $(SCHEDULER)$(KAI)$(VOLCANO),,$(error name a scheduler's binary with SCHEDULER=path, KAI=path or VOLCANO=path))
	SCHEDULER=$(abspath $(SCHEDULER)) KAI=$(abspath $(KAI)) KAI_CRDS=$(abspath $(KAI_CRDS)) \
	  VOLCANO=$(abspath $(VOLCANO)) VOLCANO_CRDS=$(abspath $(VOLCANO_CRDS)) \
	  $(PRODUCT_TEST) -v -timeout 20m ./test/scheduler ./test/gate -run 'TestSchedulerPlugins|TestKAI|TestVolcano'

demo: build ## Run the exporter and the gate between a simulated kubelet and a real API server
	@go build $(TEST_TAGS) -o bin/demo ./test/demo
	@bin/demo $(DEMO_FLAGS)

bench: build ## Run the benchmarks that match BENCH, beside the peers in NFD=path, UPSTREAM=path and SCHEDULER=path
	EXPORTER=$(abspath $(EXPORTER)) RELAY=$(abspath $(RELAY)) NFD=$(abspath $(NFD)) UPSTREAM=$(abspath $(UPSTREAM)) \
	  SCHEDULER=$(abspath $(SCHEDULER)) $(PRODUCT_TEST) -v -run '^$$' -benchtime 1x -timeout 2h ./test/bench -bench '$(BENCH)'

# These are short for a value of BENCH, such as `make bench-gate`.
bench-sizes bench-recovery bench-parts bench-fleet bench-nodes bench-gate bench-bursts soak: bench
bench-sizes:    BENCH = Sizes
bench-recovery: BENCH = Recovery
bench-parts:    BENCH = Accounting|WriteVerbs
bench-fleet:    BENCH = Fleet
bench-nodes:    BENCH = Overview|Verdict|Fit
bench-gate:     BENCH = GateWebhook|Victims|LargeCluster
bench-bursts:   BENCH = Bursts
soak:           BENCH = Soak
