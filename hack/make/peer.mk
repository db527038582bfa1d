RECORD ?= false
PEER_TESTS ?= ^TestPeer

# Argo's controller listens on every interface, so the tests get a network namespace of their own.
# Whatever must be downloaded is fetched before that, by a test that needs no peer.
.PHONY: peer-test
peer-test: ## Check takeover, nodes and the CLI against Argo (PEER, PEER_CLI, PEER_CRDS, PEER_ROLE); Linux only
	$(GO) test -tags peer -c -o bin/peer.test ./test/e2e
	cd test/e2e && ../../bin/peer.test -test.run '^TestEachInstallRunsRealPods$$'
	cd test/e2e && unshare --map-root-user --net sh -c 'ip link set lo up && exec "$$@"' - \
		../../bin/peer.test -test.v -test.run '$(PEER_TESTS)' -record=$(RECORD) -peer '$(abspath $(PEER))' \
		-peer-cli '$(abspath $(PEER_CLI))' -peer-crds '$(abspath $(PEER_CRDS))' -peer-role '$(abspath $(PEER_ROLE))'
