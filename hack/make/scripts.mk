SCRIPT_TOOLS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/sluice/script-tools

$(SCRIPT_TOOLS)/bin/mypy:
	micromamba create --quiet --yes --prefix '$(SCRIPT_TOOLS)' --override-channels --channel conda-forge \
		hera=5.18.0 mypy=2.3.0 ruff=0.16.9 shellcheck=0.11.0

.PHONY: lint-scripts
lint-scripts: $(SCRIPT_TOOLS)/bin/mypy ## Type-check and lint the Python and shell scripts; needs micromamba
	'$(SCRIPT_TOOLS)/bin/shellcheck' .ci/run hack/*.sh test/node/guest/init
	'$(SCRIPT_TOOLS)/bin/ruff' check --no-cache test
	'$(SCRIPT_TOOLS)/bin/mypy' --strict --cache-dir=/dev/null test/e2e/testdata/*.py
