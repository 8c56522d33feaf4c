# Every target sets up what it needs. A fresh machine needs only Python 3.14 or later, git and make.
PYTHON ?= python3
VENV ?= .venv
LOCK ?= requirements-dev.lock
OLDEST := .venv-airflow-3.2
BIN := $(VENV)/bin
UV := .tools/uv/bin/uv
INSTALLED := $(VENV)/.installed
# Playwright's own driver needs libatomic, which a minimal machine lacks.
LIBRARIES = LD_LIBRARY_PATH="$$(echo "$(CURDIR)"/.tools/root/usr/lib/*-linux-gnu)$${LD_LIBRARY_PATH:+:$$LD_LIBRARY_PATH}"

# Trust the certificates that the machine trusts, as pip does.
export UV_SYSTEM_CERTS := 1

.PHONY: help setup demo test lint test-tools test-airflow-3.2 test-celery format dashboards lock clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9.-]+:.*## / {printf "make %-17s %s\n", $$1, $$2}' Makefile

setup: $(INSTALLED) ## Install driftmon and the locked development dependencies in .venv

demo: setup ## Run the flights monitor in Airflow on the blizzard of February 2013
	$(BIN)/python scripts/demo.py

test: lint test-tools ## Run lint, types, import layers and the tests
	$(LIBRARIES) $(BIN)/pytest --numprocesses 2 --dist loadfile $(ARGS)

test-tools: $(VENV)/.google ## Get the servers, the browser and the Google provider that the tests use
	scripts/get-programs.sh prometheus prometheus-pushgateway prometheus-alertmanager chromium libatomic1
	scripts/get-stores.sh

test-airflow-3.2: ## Run the Airflow tests on the oldest supported Airflow, in an environment of its own
	$(MAKE) test-tools VENV=$(OLDEST) LOCK=requirements-airflow-3.2.lock
	$(LIBRARIES) $(OLDEST)/bin/pytest tests/airflow $(ARGS)

lint: setup ## Run lint, types and import layers
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

test-celery: setup ## Run a sharded check on two Celery workers, with Redis and PostgreSQL
	$(UV) pip install --quiet --python $(BIN)/python --compile-bytecode --requirement requirements-celery.lock
	scripts/get-programs.sh redis-server postgresql
	$(BIN)/pytest -m celery $(ARGS)

format: setup ## Format the code and apply the safe lint fixes
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

dashboards: setup ## Generate the Grafana dashboards' JSON
	$(BIN)/python dashboards/generate.py

COMPILE := $(UV) pip compile --quiet --universal --python-version 3.14 --no-header --no-annotate
lock: $(UV) ## Lock the dependencies anew; ARGS=--upgrade moves to the newest versions
	$(COMPILE) --extra airflow --extra delta --extra demo --extra iceberg --group dev $(ARGS) --output-file requirements-dev.lock pyproject.toml
	$(COMPILE) --group celery --constraint requirements-dev.lock $(ARGS) --output-file requirements-celery.lock
	$(COMPILE) --group google-hook --constraint requirements-dev.lock $(ARGS) --output-file requirements-google.lock
	$(COMPILE) --group google-provider --no-deps >>requirements-google.lock
	$(COMPILE) --extra airflow --extra delta --extra iceberg --group dev --group airflow-oldest $(ARGS) --output-file requirements-airflow-3.2.lock pyproject.toml

clean: ## Remove the environment, the unpacked programs and the demo's Airflow home
	rm -rf $(VENV) $(OLDEST) .tools .demo

# uv has a folder of its own, because it makes .venv.
$(UV):
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 14) and "driftmon needs Python 3.14 or later: run make PYTHON=python3.14")'
	$(PYTHON) -m venv .tools/uv && .tools/uv/bin/pip install --quiet uv || $(PYTHON) -m pip install --quiet --target .tools/uv uv

$(INSTALLED): $(LOCK) pyproject.toml | $(UV)
	$(UV) venv --quiet --allow-existing --python $(PYTHON) $(VENV)
	$(UV) pip install --quiet --python $(BIN)/python --compile-bytecode --requirement $(LOCK) --editable .
	$(BIN)/python -m compileall -q driftmon
	touch $@

$(VENV)/.google: requirements-google.lock | $(INSTALLED)
	$(UV) pip install --quiet --python $(BIN)/python --no-deps --target $(VENV)/google --requirement requirements-google.lock
	touch $@
