PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin

.PHONY: run test test-slow lint test-runners test-cluster bench soak

run: .venv/installed
	@rm -rf .demo && cp -R seed/example .demo && chmod 700 .demo
	@echo "Sorting .demo/inbox into .demo/sorted. Drop a file in there to see it react; Ctrl-C stops."
	@PATH="$(BIN):$$PATH" LOOOP_CONFIG= exec "$(BIN)/looop" --data-dir .demo pulse

test: .venv/installed-dev
	"$(BIN)/pytest" -n auto --dist worksteal

test-slow: .venv/installed-dev
	"$(BIN)/pytest" -n auto --dist worksteal -m slow

lint: .venv/installed-dev
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/lint-imports"

test-runners: .venv/installed-dev .runners/installed
	tests/real_runners/isolate.sh "$(BIN)/pytest" -n 2 -m runners tests/real_runners

test-cluster: .venv/installed-dev .temporal/bin/temporal
	"$(BIN)/pytest" -n 2 -m cluster tests/cluster

bench: .venv/installed-dev .runners/installed
	tests/real_runners/isolate.sh "$(BIN)/python" -m tests.bench $(ONLY)

soak: .venv/installed-dev
	"$(BIN)/pytest" -n auto --dist worksteal -m '' --timeout 0 --soak tests/pulse/test_real_faults.py tests/cli/test_fuzz.py \
		tests/simulation tests/tasks/test_real_kills.py tests/tasks/landing/test_beside_a_person.py

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | .venv/pyvenv.cfg
	"$(BIN)/python" -m pip install --quiet --editable .
	@touch $@

.venv/installed-dev: pyproject.toml | .venv/pyvenv.cfg
	"$(BIN)/python" -m pip install --quiet --editable '.[dev]'
	@touch $@ .venv/installed

# The CLIs need a newer Node.js than many systems have, so that is installed beside them.
.runners/installed: tests/real_runners/packages.txt
	npm install --silent --no-package-lock --prefix .runners/node node@24
	PATH="$(CURDIR)/.runners/node/node_modules/.bin:$$PATH" npm install --silent --no-package-lock --prefix .runners/clis $$(cat $<)
	@touch $@

# Temporal's own CLI has the dev server. One on PATH is used; else conda-forge's is installed.
.temporal/bin/temporal:
	@if command -v temporal >/dev/null; then mkdir -p $(@D) && ln -sf "$$(command -v temporal)" $@; \
	elif command -v micromamba >/dev/null; then micromamba create --quiet --yes --prefix "$(CURDIR)/.temporal" --channel conda-forge temporalio-cli; \
	else echo "This needs Temporal's CLI, temporal, on PATH; or micromamba, to install it." >&2; exit 1; fi
