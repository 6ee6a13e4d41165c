PYTHON ?= python3
BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(CURDIR)/node_modules/.bin:$(PATH)

.PHONY: run test lint format vendor generate docs soak crashes fuzz rehearse test-clients test-browser bench bootstrap deploy pin

run: .venv/server
	$(BIN)/rowq serve

# Many containers turn off the bytecode cache, and the tests start Python again and again.
test: lint node_modules
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -n 2 --dist worksteal

lint: .venv/everything node_modules
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	node_modules/.bin/biome ci --error-on-warnings
	node_modules/.bin/tsc

format: .venv/everything node_modules
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
	node_modules/.bin/biome check --write

# The console's libraries, from the releases that package.json pins.
vendor: .venv/everything node_modules
	$(BIN)/python -m tests.rig.vendored

# The synchronous library, from the asyncio one.
generate: .venv/everything
	$(BIN)/python -m tools.generate_sync

docs: .venv/everything
	$(BIN)/python -m tests.rig.attribute_reference

SEEDS ?= 10000
soak: .venv/everything
	$(BIN)/python -m tests.simulation --seeds $(SEEDS) $(if $(FROM),--from $(FROM)) $(ONLY)

KILLS ?= 100
crashes: .venv/everything
	KILLS=$(KILLS) $(BIN)/pytest -s tests/crashes

# atheris has wheels for few platforms, so it is installed only here.
FUZZ_S ?= 240
fuzz: .venv/everything
	FUZZ_EFFORT=12 $(BIN)/pytest tests/fuzzing
	$(BIN)/pip install --quiet 'atheris>=3,<4'
	nice $(BIN)/python -m tests.fuzzing build/fuzz/corpus -artifact_prefix=build/fuzz/ \
		-max_total_time=$(FUZZ_S) -timeout=20 -max_len=2048

rehearse: .venv/everything node_modules
	$(BIN)/pytest -v tests/rehearsal

# Needs micromamba, and PHP and Go from Debian: .ci/run names the packages.
CLIENTS := tests/clients
# The example order service runs from rowq's wheel.
ORDERS_PIP := $(CLIENTS)/.venv/orders/bin/pip
CLIENT_ENVIRONMENTS := current query aio orders
test-clients: .venv/everything $(CLIENT_ENVIRONMENTS:%=$(CLIENTS)/.venv/%) $(CLIENTS)/javascript/node_modules \
		$(CLIENTS)/.venv/opentofu
	rm -rf build/wheel && $(BIN)/hatchling build --target wheel --directory build/wheel
	$(ORDERS_PIP) uninstall --quiet --yes rowq
	$(ORDERS_PIP) install --quiet --constraint requirements.txt "$$(echo build/wheel/*.whl)[aio,testing]"
	$(BIN)/pytest -n 2 --dist worksteal $(CLIENTS)

# Needs Chromium or Chrome, on PATH or named by CHROMIUM.
test-browser: .venv/everything node_modules
	$(BIN)/pytest tests/browser

bench: .venv/everything $(CLIENTS)/.venv/current $(CLIENTS)/.venv/aio
	$(BIN)/python -m benchmarks $(ONLY)

bootstrap: .venv/everything node_modules
	node_modules/.bin/cdk bootstrap

deploy: .venv/everything node_modules
	node_modules/.bin/cdk deploy

# Needs uv.
pin:
	uv pip compile pyproject.toml --extra aio --extra cdk --group dev --universal --python-version 3.11 \
		--no-annotate --no-header -o requirements.txt
	for name in $(CLIENT_ENVIRONMENTS); do uv pip compile $(CLIENTS)/python/$$name.in --universal \
		--python-version 3.11 --no-annotate --no-header -o $(CLIENTS)/python/$$name.txt || exit; done

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/server: pyproject.toml requirements.txt | $(BIN)/python
	$(BIN)/pip install --quiet --constraint requirements.txt --editable .
	touch $@

.venv/everything: pyproject.toml requirements.txt | $(BIN)/python
	$(BIN)/pip install --quiet --requirement requirements.txt --editable .
	touch $@ .venv/server

node_modules: package-lock.json
	npm ci --no-audit --no-fund
	touch $@

$(CLIENTS)/.venv/%: $(CLIENTS)/python/%.txt
	$(PYTHON) -m venv $@
	$@/bin/pip install --quiet --requirement $<
	touch $@

$(CLIENTS)/.venv/opentofu:
	micromamba create --quiet --yes --prefix $(CURDIR)/$@ --override-channels --channel conda-forge \
		opentofu=1.11.5 terraform-provider-aws=6.46.0

$(CLIENTS)/javascript/node_modules: $(CLIENTS)/javascript/package-lock.json
	npm ci --no-audit --no-fund --prefix $(@D)
	touch $@
