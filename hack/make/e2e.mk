.PHONY: e2e-cluster
e2e-cluster: ## Run the e2e tests on the cluster that E2E_KUBECONFIG names
	@test -n "$(E2E_KUBECONFIG)" || { echo "Name the cluster: make e2e-cluster E2E_KUBECONFIG=/path/to/kubeconfig" >&2; exit 2; }
	SLUICE_E2E_KUBECONFIG="$$(realpath "$(E2E_KUBECONFIG)")" && export SLUICE_E2E_KUBECONFIG && \
		SLUICE_E2E_CONTROLLER_IMAGE="$(E2E_CONTROLLER_IMAGE)" SLUICE_E2E_EXECUTOR_IMAGE="$(E2E_EXECUTOR_IMAGE)" \
		$(GO) test -count=1 -timeout=30m ./test/e2e $(E2E_FLAGS)

# A -run in E2E_FLAGS comes later, and so takes the place of this one.
.PHONY: e2e-node
e2e-node: ## Run the TestKubelet tests on a real kubelet in QEMU, from the images and manifests
	$(MAKE) image ARCHES=amd64 REGISTRY=
	$(GO) build -o bin/node ./test/node
	$(GO) test -count=1 -timeout=60m -v -parallel=3 \
		-exec '"$(CURDIR)/bin/node" -images "$(CURDIR)/dist" -version "$(VERSION)" -logs "$(CURDIR)/out/node"' \
		./test/e2e -run '^TestKubelet' $(E2E_FLAGS)
