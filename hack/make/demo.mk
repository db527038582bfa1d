.PHONY: demo
demo: ## Run workflows on a local cluster, and edit their limit and the config while they run
	@echo "Building the demo (a first build takes a few minutes)..."
	@$(GO) run ./hack/demo
