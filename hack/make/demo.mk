.PHONY: demo
demo: ## Run workflows on a local cluster, and edit their limit and the config while they run (UI=true opens the page)
	@echo "Building the demo (a first build takes a few minutes)..."
ifeq ($(UI),true)
	@$(GO) build -o bin/demo/ ./cmd/sluice ./hack/demo
	@bin/demo/demo -ui bin/demo/sluice
else
	@$(GO) run ./hack/demo
endif
