.PHONY: bench-checks
bench-checks: build ## Measure what the checks add on a repository of 100,000 files. Needs 500 MB of temporary space.
	go run ./test/bench/checks -runner bin/runner $(BENCH_FLAGS)
