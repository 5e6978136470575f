PYTHON ?= python3
BIN := .venv/bin

.PHONY: test demo models

test: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest

demo: .venv/.base
	$(BIN)/foretrack demo

.venv/.base: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/.dev: .venv/.base
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[experiments,cluster,dev]"
	touch $@

# Rebuilds every bundled model from the San Francisco flights: make models DATA=FOLDER
models: .venv/.dev
	for recipe in forecast anomaly routes; do PATH="$(CURDIR)/$(BIN):$$PATH" bash recipes/$$recipe.sh "$(DATA)" || exit; done
