.PHONY: demo
demo: ## Run workflows on a local cluster, and edit their limit and the config while they run (UI=true opens the page)
ifeq ($(UI),true)
	@GO='$(GO)' hack/build.sh bin/demo ./cmd/sluice ./hack/demo
	@bin/demo/demo -ui bin/demo/sluice
else
	@GO='$(GO)' hack/build.sh bin/demo ./hack/demo
	@bin/demo/demo
endif
