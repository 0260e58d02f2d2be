PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --constraint constraints.txt
CORE_TESTS := $(addprefix tests/,kernel conversations stories/test_talking.py stories/test_deciding.py promises manual test_texts.py)

.PHONY: run test quick lint bench reference evaluate pins

run: $(VENV)/run.installed
	@$(BIN)/relevo

test: $(VENV)/test.installed
	@scripts/install-test-programs
	$(BIN)/pytest --numprocesses auto --dist worksteal

quick: $(VENV)/test.installed
	$(BIN)/pytest --numprocesses auto --dist worksteal -m "not slow" $(or $(ONLY),$(CORE_TESTS))

lint: $(VENV)/test.installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/test.installed
	$(BIN)/python -m tests.benchmarks $(ONLY)

reference: $(VENV)/test.installed
	$(BIN)/python -m tests.manual.reference > docs/reference.md

evaluate: $(VENV)/test.installed
	$(BIN)/python -m tests.evaluation $(ONLY)

pins: $(BIN)/uv
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --all-extras --no-header --no-annotate \
		--output-file constraints.txt pyproject.toml

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Relevo needs Python 3.11 or later. Try: make PYTHON=python3.12")'
	@echo "Making $(VENV)"
	@$(PYTHON) -m venv $(VENV)
	@$(BIN)/pip install --quiet --disable-pip-version-check uv

$(VENV)/run.installed: pyproject.toml constraints.txt | $(BIN)/uv
	@echo "Installing Relevo in $(VENV)"
	@$(INSTALL) --editable .
	@touch $@

$(VENV)/test.installed: pyproject.toml constraints.txt | $(BIN)/uv
	@echo "Installing Relevo and its test tools in $(VENV)"
	@$(INSTALL) --editable '.[cluster,dev]'
	@$(INSTALL) --no-deps miniwob==1.1.0
	@touch $@ $(VENV)/run.installed
