PYTHON ?= python3
# ArviZ 1.x needs Python 3.12 or later.
NEW_PYTHON ?= python3.12
BIN := .venv/bin
UV := build/uv/bin/uv
ARVIZ_TESTS := tests/engines/test_sampling.py tests/results/test_arviz.py tests/results/test_draws.py \
	tests/analysis/test_loo.py tests/analysis/test_checking.py tests/analysis/test_comparison.py \
	tests/report tests/released

# Its name, its Python, and what else to tell the installer.
define environment
$(UV) venv --quiet --clear --python $(2) build/$(1)
$(UV) pip install --quiet --python build/$(1) -e ".[dev]" $(3)
endef

.PHONY: demo test lint reference wheel-check test-arviz test-lowest

demo: .venv/.installed
	mkdir -p build
	$(BIN)/bayeslin fit "body_mass_g ~ flipper_length_mm + species + sex" examples/data/penguins.csv -o build/penguins.npz
	$(BIN)/bayeslin predict build/penguins.npz examples/data/new_penguins.csv

# With a worker on each core, BLAS's own threads would only spin. Many tests start a process,
# which without bytecode would compile the package again.
test: .venv/.installed-dev
	OPENBLAS_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -n 2 --dist loadgroup

lint: .venv/.installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/mkdocs build --strict

reference: .venv/.installed-dev
	$(BIN)/python tools/reference.py

wheel-check:
	PYTHON=$(PYTHON) .ci/wheel-check

# Each environment is made afresh under build/, from pyproject.toml and not from constraints.txt.
test-arviz: $(UV)
	$(call environment,arviz-0,$(PYTHON),"arviz==0.23.*")
	build/arviz-0/bin/pytest $(ARVIZ_TESTS)
	$(call environment,arviz-1,$(NEW_PYTHON),"arviz==1.*")
	build/arviz-1/bin/pytest $(ARVIZ_TESTS)

test-lowest: $(UV)
	$(call environment,lowest,$(PYTHON),--resolution lowest-direct)
	OPENBLAS_NUM_THREADS=1 build/lowest/bin/pytest -n 2 --dist loadgroup

$(UV):
	$(PYTHON) -m venv build/uv
	build/uv/bin/python -m pip install --quiet --disable-pip-version-check "uv>=0.8"

$(BIN)/python:
	$(PYTHON) -m venv .venv

# The demo installs only what a user gets, so it also checks the declared dependencies.
.venv/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt -e .
	touch $@

.venv/.installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt -e ".[dev]"
	touch $@ .venv/.installed
