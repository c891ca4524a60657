PYTHON ?= python3
BIN := .venv/bin
DATA ?= ../shared/data

.PHONY: install demo test test-oldest lint bench

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/bbrnet demo

# Two single-threaded workers finish sooner than one that uses both cores.
test: install
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2

# The lowest release of each dependency that pyproject.toml admits.
test-oldest:
	$(PYTHON) -m venv .venv-oldest
	sed -n 's/^ *"\(.*\)>=\(.*\)",$$/\1==\2/p' pyproject.toml > .venv-oldest/oldest.txt
	.venv-oldest/bin/pip install --quiet --constraint .venv-oldest/oldest.txt --editable '.[dev]'
	OMP_NUM_THREADS=1 .venv-oldest/bin/pytest -q -n 2

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: install
	$(BIN)/python -m benchmarks $(DATA) $(if $(NNUNET),--nnunet $(NNUNET))
