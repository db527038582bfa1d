.DEFAULT_GOAL := help
GO ?= go

.PHONY: help
help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-12s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

.PHONY: build
build: ## Build the commands into bin/, without a debugger's symbols
	$(GO) build -ldflags='-s -w' -o bin/ ./cmd/...

.PHONY: test
test: ## Run the unit and e2e tests with the race detector
	$(GO) test -race -vet=off -count=1 -timeout=20m ./...

.PHONY: lint
lint: ## Run go vet and golangci-lint on all code
	$(GO) vet -tags peer ./...
	golangci-lint run ./...

.PHONY: generate
generate: ## Regenerate the deep copies and CRDs from api/
	$(GO) run sigs.k8s.io/controller-tools/cmd/controller-gen@v0.21.0 object crd:maxDescLen=0 paths=./api/... output:crd:dir=manifests/crds
	cp manifests/crds/argoproj.io_*.yaml charts/sluice/crds/

include $(sort $(wildcard hack/make/*.mk))
