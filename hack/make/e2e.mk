.PHONY: e2e-cluster
e2e-cluster: ## Run the e2e tests on the cluster that E2E_KUBECONFIG names
	@test -n "$(E2E_KUBECONFIG)" || { echo "Name the cluster: make e2e-cluster E2E_KUBECONFIG=/path/to/kubeconfig" >&2; exit 2; }
	SLUICE_E2E_KUBECONFIG="$$(realpath "$(E2E_KUBECONFIG)")" && export SLUICE_E2E_KUBECONFIG && \
		SLUICE_E2E_EXECUTOR_IMAGE="$(E2E_EXECUTOR_IMAGE)" $(GO) test -count=1 -timeout=30m ./test/e2e $(E2E_FLAGS)
