RECORD ?= false

# Argo's controller listens on every interface, so the test gets a network namespace of its own.
# Whatever must be downloaded is fetched before that, by a test that needs no peer.
.PHONY: takeover
takeover: ## Hand work from Argo (PEER, PEER_CRDS, PEER_ROLE) to Sluice and back; Linux only
	$(GO) test -tags peer -c -o bin/takeover.test ./test/e2e
	cd test/e2e && ../../bin/takeover.test -test.run '^TestTakingOverWhatArgoLeft$$'
	cd test/e2e && unshare --map-root-user --net sh -c 'ip link set lo up && exec "$$@"' - \
		../../bin/takeover.test -test.v -test.run '^TestPeerTakeover$$' -record=$(RECORD) \
		-peer '$(abspath $(PEER))' -peer-crds '$(abspath $(PEER_CRDS))' -peer-role '$(abspath $(PEER_ROLE))'
