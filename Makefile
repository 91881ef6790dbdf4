# Each target sets up what it needs, from python3 with venv and pip.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt

.PHONY: demo test pytest test-frameworks test-platforms lint format bench

demo: .venv/installed
	$(BIN)/driftline demo

# The tests start hundreds of processes, which must not each compile the source.
unexport PYTHONDONTWRITEBYTECODE
# Some tests wait, so two cores have work for three.
WORKERS ?= 3

test: lint pytest

pytest: .venv/installed-dev
	$(BIN)/pytest -n $(WORKERS) --dist worksteal

FRAMEWORKS ?= $(CURDIR)/.venv-frameworks

# Outside CI: it installs whatever is newest.
test-frameworks: .venv/installed-dev
	$(PYTHON) -m venv $(FRAMEWORKS)
	$(FRAMEWORKS)/bin/pip install --quiet --upgrade -r tests/frameworks/requirements.txt
	FRAMEWORKS_PYTHON=$(FRAMEWORKS)/bin/python $(BIN)/pytest tests/frameworks

PLATFORMS ?= $(CURDIR)/.venv-platforms

# Outside CI: the real servers take 1 GB. Each runs in a network namespace of its own.
test-platforms: .venv/installed-dev $(PLATFORMS)/installed
	for kind in phoenix mlflow; do \
	  PLATFORMS=$(PLATFORMS) unshare --map-root-user --net sh -c \
	    "ip link set lo up && $(BIN)/pytest tests/platforms/real.py -k $$kind" || exit 1; \
	done

# Phoenix does not import with a newer OpenTelemetry SDK.
$(PLATFORMS)/installed:
	$(PYTHON) -m venv $(PLATFORMS)
	$(PLATFORMS)/bin/pip install --quiet arize-phoenix mlflow \
	  'opentelemetry-sdk<1.46' 'opentelemetry-instrumentation>=0.60b0'
	touch $@

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/installed-dev
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

bench: .venv/installed-dev
	$(BIN)/python -m benchmarks $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) -e .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) -e '.[dev]'
	touch .venv/installed $@
