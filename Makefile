PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test examples lint lock

install: .venv/installed

.venv/installed: requirements.lock pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint requirements.lock --editable .
	touch $@

# The extras and the tools: about 1 GB more.
.venv/equipped: .venv/installed
	$(BIN)/python -m pip install --quiet --requirement requirements.lock
	touch $@

demo: install
	$(BIN)/kerbline run tour

test: .venv/equipped
	$(BIN)/pytest --numprocesses 2 --dist loadgroup --ignore tests/examples

examples: .venv/equipped
	$(BIN)/pytest tests/examples

lint: .venv/equipped
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# Needs uv.
lock:
	uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 \
		--no-header --no-annotate --output-file requirements.lock
