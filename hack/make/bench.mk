# Each variable below that is set becomes the flag of the same meaning; see docs/performance.md.
option = $(if $(2),-$(1)='$(2)')

.PHONY: bench
bench: ## Measure Sluice beside the floor and PEER= (PEER_CRDS, PEER_ENV, WORKLOADS, CONTROLLERS, REPEAT, ...)
	$(GO) build -buildvcs=false -o bin/bench/ ./cmd/workflow-controller ./test/perf ./test/perf/floor
	bin/bench/perf $(strip $(call option,peer,$(PEER)) $(call option,peer-crds,$(PEER_CRDS)) $(call option,peer-env,$(PEER_ENV)) \
		$(call option,workloads,$(WORKLOADS)) $(call option,columns,$(CONTROLLERS)) $(call option,repeat,$(REPEAT)) \
		$(call option,qps,$(QPS)) $(call option,shrink,$(SHRINK)) $(call option,timeout,$(TIMEOUT)) \
		$(call option,out,$(OUT)) $(call option,profile,$(PROFILE)))
