PAGE_TOOLS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/sluice/page-tools

$(PAGE_TOOLS)/bin/tsc:
	micromamba create --quiet --yes --prefix '$(PAGE_TOOLS)' --override-channels --channel conda-forge biome=2.4.10 typescript=5.9.3

.PHONY: lint-page
lint-page: $(PAGE_TOOLS)/bin/tsc ## Type-check and lint the script and style sheet of sluice ui; needs micromamba
	cd cmd/sluice/internal/ui && micromamba run --prefix '$(PAGE_TOOLS)' sh -c 'tsc && biome ci --error-on-warnings'
