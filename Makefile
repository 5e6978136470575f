PYTHON ?= python3
BIN := .venv/bin

.PHONY: test demo speed models

test: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	@if command -v npm >/dev/null; then bash web/scripts/check.sh; else echo "No Node.js, so the console's build is not checked."; fi
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

demo: .venv/.base
	$(BIN)/foretrack demo

# Times every feature on the San Francisco flights: make speed DATA=FOLDER
speed: .venv/.base
	$(BIN)/python benchmarks/speed.py "$(DATA)"

# Rebuilds every bundled model and its results from the San Francisco flights: make models DATA=FOLDER
models: .venv/.dev
	for recipe in forecast anomaly routes results; do PATH="$(CURDIR)/$(BIN):$$PATH" bash recipes/$$recipe.sh "$(DATA)" || exit; done

.venv/.base: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/.dev: .venv/.base
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[experiments,cluster,dev]"
	touch $@
