.PHONY: stress
stress: ## Check that 50 costly workflows at once harm no other (SHAPES, COPIES, WINDOW)
	$(GO) build -o bin/stress/ ./cmd/workflow-controller ./test/stress
	bin/stress/stress $(strip $(call option,shapes,$(SHAPES)) $(call option,copies,$(COPIES)) $(call option,window,$(WINDOW)))
