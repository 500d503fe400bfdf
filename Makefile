# Each target builds what it needs in a virtual environment, from the versions in constraints/.
PYTHON ?= python3
NEWEST_PYTHON ?= python3.14
VENV ?= .venv
BIN = $(VENV)/bin
ARGS ?=

.PHONY: train play test test-slow test-integrations test-floors test-newest test-gpu lint docs notebooks bench

train: $(VENV)/has-train  ## the five-minute run; or e.g. ARGS="--players 3 --minutes 10"
	$(BIN)/python train.py $(ARGS)

play: $(VENV)/has-web
	$(BIN)/potion play $(ARGS)

test: $(VENV)/has-test
	$(BIN)/pytest -n 2 --dist loadfile $(ARGS)

test-slow: $(VENV)/has-test $(VENV)/has-notebooks
	$(BIN)/pytest -n 2 --dist worksteal -m slow $(ARGS)

# These libraries pin other versions, so they get an environment of their own.
test-integrations: $(VENV)-integrations/ready
	$(VENV)-integrations/bin/pytest tests/integrations

# A base install, at the lowest versions that pyproject.toml allows and on the newest Python.
# Each keeps its own compiled kernels, which are tied to one version of numba.
CORE_TESTS = NUMBA_CACHE_DIR=$(abspath $(<D))/kernels $(<D)/bin/pytest -n 2 --dist loadfile \
	--core -m "not slow or base_install" $(ARGS)

test-floors: $(VENV)-floors/ready
	$(CORE_TESTS)

test-newest: $(VENV)-newest/ready
	$(CORE_TESTS)

# The tests that need a GPU, and its benchmark. It ends with a report to paste.
test-gpu: $(VENV)/has-test $(VENV)/has-peers
	-$(BIN)/pip install --quiet -c constraints/main.txt "jax[cuda13]"  # for Pgx
	$(BIN)/python benchmarks/gpu_report.py

lint: $(VENV)/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# From scratch, since Sphinx checks the links only of the pages that it builds.
docs: $(VENV)/has-docs  ## the manual as a site; a broken link is an error
	rm -rf build/docs
	$(BIN)/sphinx-build --quiet --fail-on-warning --conf-dir docs . build/docs
	@echo Open build/docs/index.html

notebooks: $(VENV)/has-notebooks
	PATH="$(abspath $(BIN)):$$PATH" jupyter execute --inplace notebooks/*.ipynb

bench: $(VENV)/has-peers
	$(BIN)/python benchmarks/speed.py $(ARGS)

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/has-%: pyproject.toml constraints/main.txt | $(BIN)/pip
	$(BIN)/pip install --quiet -c constraints/main.txt -e ".[$*]"
	touch $@

$(VENV)-integrations/ready: pyproject.toml constraints/integrations.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --no-compile -c constraints/integrations.txt -e ".[integrations]" trl
	touch $@

$(VENV)-floors/ready: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(PYTHON) constraints/floors.py > $(@D)/floors.txt
	$(@D)/bin/pip install --quiet -c $(@D)/floors.txt -e ".[test-core]"
	touch $@

$(VENV)-newest/ready: pyproject.toml
	$(NEWEST_PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet -e ".[test-core]"
	touch $@
