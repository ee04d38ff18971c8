PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint wheel-check

demo: .venv/.installed
	mkdir -p build
	$(BIN)/bayeslin fit "body_mass_g ~ flipper_length_mm + species + sex" examples/data/penguins.csv -o build/penguins.npz
	$(BIN)/bayeslin predict build/penguins.npz examples/data/new_penguins.csv

test: .venv/.installed-dev
	$(BIN)/pytest -n 2 --dist loadgroup

lint: .venv/.installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/mkdocs build --strict

wheel-check:
	PYTHON=$(PYTHON) .ci/wheel-check

$(BIN)/python:
	$(PYTHON) -m venv .venv

# The demo installs only what a user gets, so it also checks the declared dependencies.
.venv/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt -e .
	touch $@

.venv/.installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt -e ".[dev]"
	touch $@ .venv/.installed
