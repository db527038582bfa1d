# Runs of the informers' start-up test, which needs no API server.
STRESS_STARTUPS ?= 10000
# Runs of each other start-up, reload and shutdown test.
STRESS_RUNS ?= 20
# Seeds for each mix of the ledger's property test. The ledger has no goroutines, so this runs without the race detector.
STRESS_SEEDS ?= 2000

.PHONY: stress stress-costly stress-races stress-startup
stress: ## Run stress-costly and stress-races, one after the other
	@status=0; $(MAKE) stress-costly || status=1; $(MAKE) stress-races || status=1; exit $$status

stress-costly: ## Check that 50 costly workflows at once harm no other (SHAPES, COPIES, WINDOW)
	$(GO) build -o bin/stress/ ./cmd/workflow-controller ./test/stress
	bin/stress/stress $(strip $(call option,shapes,$(SHAPES)) $(call option,copies,$(COPIES)) $(call option,window,$(WINDOW)))

stress-races: ## Repeat the race tests, and run the ledger's long property test
	@status=0; export GO='$(GO)'; \
	hack/stress.sh $(STRESS_STARTUPS) '^TestStartUp$$' ./controller/informers || status=1; \
	hack/stress.sh $(STRESS_RUNS) '^Test(StartUp.|Reload|Shutdown)' ./controller/informers || status=1; \
	hack/stress.sh $(STRESS_RUNS) '^Test(StartUp|Reload)' ./controller/config || status=1; \
	hack/stress.sh $(STRESS_RUNS) '^TestShutdownAtAnyPoint' ./controller || status=1; \
	hack/stress.sh $(STRESS_RUNS) '^TestReleaseHandsOver$$' ./cmd/workflow-controller/internal/election || status=1; \
	RACE=false hack/stress.sh 1 '^TestProperties$$' ./controller/semaphore -ledger.runs=$(STRESS_SEEDS) || status=1; \
	exit $$status

stress-startup: ## Repeat only the informers' start-up test, STRESS_STARTUPS times
	@GO='$(GO)' hack/stress.sh $(STRESS_STARTUPS) '^TestStartUp$$' ./controller/informers
