.PHONY: chaos
chaos: ## Run 10,000 workflows through 500 faults (SEED, WORKFLOWS, FAULTS, LEASE, DATABASE, SABOTAGE=true)
	$(GO) build -o bin/chaos/ ./cmd/workflow-controller ./test/chaos
	bin/chaos/chaos $(strip $(call option,seed,$(SEED)) $(call option,workflows,$(WORKFLOWS)) $(call option,faults,$(FAULTS)) \
		$(call option,lease,$(LEASE)) $(call option,database,$(DATABASE)) $(call option,sabotage,$(SABOTAGE)) $(call option,out,$(OUT)))
