# Needs only Python 3.11 or later and make. Everything installs into .venv.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test lint benchmarks clean

demo: .venv/product
	$(BIN)/drift-monitor demo

test: .venv/tools
	$(BIN)/python -m pytest -n 2 --dist loadfile -ra

lint: .venv/tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmarks: .venv/tools
	$(BIN)/python -m benchmarks

clean:
	rm -rf .venv .peers build dist

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/product: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/tools: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) ".[dev]"
	touch $@ .venv/product
