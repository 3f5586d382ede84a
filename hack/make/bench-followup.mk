.PHONY: bench-followup
bench-followup: export TRYSAIL_CLUSTER := $(CURDIR)/bin/followup/cluster
bench-followup: cluster-check ## Measure the time from a follow-up to its first request. Needs the test cluster.
	go build -o bin/followup/followup ./test/bench/followup
	@hack/cluster.sh down
	@trap 'hack/cluster.sh down' EXIT; \
	$(MAKE) --no-print-directory cluster-up; \
	hack/cluster.sh exec bin/followup/followup $(BENCH_FLAGS)
