RECORD ?= false
PEER_TESTS ?= ^TestPeer

peer_path = $(if $(2),-$(1)='$(abspath $(2))')
peer_value = $(if $(2),-$(1)='$(2)')

# Argo's outcomes are kept for as long as its binary, and the code that ends its pods, stay the same.
PEER_CACHE ?= bin/peer-cache
peer_cache = $(PEER_CACHE)/$(firstword $(shell cat $(PEER) test/internal/differential/pods.go test/internal/differential/imageless.go | cksum))

# Argo's controller listens on every interface, so the tests get a network namespace of their own.
# Whatever must be downloaded is fetched before that, by tests that need no peer.
.PHONY: peer-test
peer-test: ## Check takeover, generated workflows, the CLI and the server against Argo (see docs/migration.md); Linux only
	$(GO) test -tags peer -c -o bin/peer.test ./test/e2e
	cd test/e2e && ../../bin/peer.test -test.run '^TestEachInstallRunsRealPods$$'
	cd test/e2e && ../../bin/peer.test -test.run '^TestDatabaseArchivesEachWorkflowBeforeItIsDeleted$$/postgresql'
	cd test/e2e && unshare --map-root-user --net sh -c 'ip link set lo up && exec "$$@"' - \
		../../bin/peer.test -test.v -test.run '$(PEER_TESTS)' -record=$(RECORD) $(call peer_path,peer-cli,$(PEER_CLI)) $(call peer_path,peer-python,$(PEER_PYTHON)) \
		$(call peer_path,peer,$(PEER)) $(call peer_path,peer-crds,$(PEER_CRDS)) $(call peer_path,peer-role,$(PEER_ROLE)) \
		$(call peer_path,peer-v3,$(PEER_V3)) $(call peer_path,peer-v3-crds,$(PEER_V3_CRDS)) $(call peer_path,peer-v3-role,$(PEER_V3_ROLE)) \
		$(call peer_path,released,$(RELEASED)) $(call peer_path,cache,$(peer_cache)) $(call peer_path,cases,$(CASES)) \
		$(call peer_value,seed,$(SEED)) $(call peer_value,count,$(COUNT)) $(call peer_value,shrink,$(SHRINK_KINDS)) \
		$(call peer_value,patience,$(PATIENCE)) $(call peer_value,imageless,$(IMAGELESS))
