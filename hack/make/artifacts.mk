# The real servers and the benchmark's rivals. Linux only, with micromamba.
ARTIFACT_TOOLS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/sluice/artifact-tools

$(ARTIFACT_TOOLS)/bin/weed:
	micromamba create --quiet --yes --prefix '$(ARTIFACT_TOOLS)' --override-channels --channel conda-forge \
		seaweedfs=4.18 rclone=1.73.3 pigz bubblewrap nodejs

$(ARTIFACT_TOOLS)/azurite/node_modules/.bin/azurite-blob: | $(ARTIFACT_TOOLS)/bin/weed
	PATH='$(ARTIFACT_TOOLS)/bin':"$$PATH" npm install --silent --prefix '$(ARTIFACT_TOOLS)/azurite' azurite@3.35.0

.PHONY: test-stores
test-stores: $(ARTIFACT_TOOLS)/azurite/node_modules/.bin/azurite-blob ## Run the artifact stores' conformance suite on SeaweedFS and Azurite too
	PATH='$(ARTIFACT_TOOLS)/bin':"$$PATH" SLUICE_TEST_SEAWEEDFS=weed SLUICE_TEST_AZURITE='$<' \
		$(GO) test -count=1 -run '^TestConformance$$' ./internal/artifact/transfer

.PHONY: bench-artifacts
bench-artifacts: $(ARTIFACT_TOOLS)/bin/weed ## Time artifact transfers beside rclone and ARGOEXEC= (WORKLOADS, LATENCIES, SHRINK, REPEAT)
	$(GO) build -buildvcs=false -o bin/bench/ ./cmd/workflow-artifacts ./test/artifactbench
	PATH='$(ARTIFACT_TOOLS)/bin':"$$PATH" bin/bench/artifactbench -sluice bin/bench/workflow-artifacts \
		$(strip $(call option,argo,$(abspath $(ARGOEXEC))) $(call option,workloads,$(WORKLOADS)) \
		$(call option,latencies,$(LATENCIES)) $(call option,shrink,$(SHRINK)) $(call option,repeat,$(REPEAT)))
