# Every target sets up .venv by itself. It needs Python 3.11 or newer: make test PYTHON=python3.12
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
PACKAGES := packages/core shared_llm packages/dispatch packages/evolve packages/coach .
INPUTS := constraints.txt $(PACKAGES:%=%/pyproject.toml) $(wildcard datasets/cases/*/* datasets/bench/*)
DEMO := runs/demo-$(shell date +%Y%m%d-%H%M%S)

export DO_NOT_TRACK := 1
export HF_HUB_DISABLE_TELEMETRY := 1
export NO_MKDOCS_2_WARNING := 1

.PHONY: help demo demo-dispatch install test lint format docs dist benchmark constraints

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / {printf "  make %-12s %s\n", $$1, $$2}' Makefile

demo demo-dispatch: export TERCET_MODEL :=
demo: demo-dispatch ## Run dispatch, evolve and coach with no key, and link their reports
	$(BIN)/tercet evolve search InvertedDoublePendulum-v5 --preset quick --steps 10000 --out $(DEMO)/evolve
	$(BIN)/tercet coach train l2rpn_neurips_2020_track1 --steps 150 --hold-out "*february*" --max-steps 288 \
	  --out $(DEMO)/coach
	$(BIN)/tercet runs $(DEMO) --page $(DEMO)/index.html

demo-dispatch: .venv/.runtime
	$(BIN)/tercet dispatch run --case valley --out $(DEMO)/dispatch \
	  "Cheapest plan for tomorrow. The SVC is out, keep voltages within 5%, and import at most 2.8 MW from 5 to 9 pm"
	$(BIN)/tercet dispatch run --case railway --out $(DEMO)/dispatch-railway \
	  "Trains are on a reduced timetable, so scale demand to 85%. The diesel can't go above 400 kW because of a cooling fault. Spend as little as you can"

install: .venv/.everything ## Install every package for development

test: install ## Run the tests
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

lint: install ## Check style, types and the direction of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

format: install ## Fix what ruff can
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

docs: install ## Build the docs site into site/; a broken link fails it
	$(BIN)/mkdocs build --strict

dist: install ## Build a wheel of every package into dist/
	$(BIN)/python tools/build_wheels.py

benchmark: install ## Time each system beside its peer; run it on an idle machine
	for script in benchmarks/*_speed.py; do $(BIN)/python $$script || exit; done

constraints: install ## Pin the versions that .venv holds
	$(BIN)/python -m pip list --format freeze --exclude-editable --exclude pip | sed 's/+cpu$$//' > constraints.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Tercet needs Python 3.11 or newer: set PYTHON.")'
	$(PYTHON) -m venv .venv

# pip cannot resolve a package that is both editable and another's direct reference, so it takes two steps.
.venv/.runtime: $(INPUTS) | $(BIN)/python
	$(INSTALL) ".[local]"
	$(INSTALL) --no-deps $(PACKAGES:%=--editable %)
	@touch $@

.venv/.everything: $(INPUTS) | $(BIN)/python
	$(INSTALL) ".[local,cluster,docs,dev]"
	$(INSTALL) --no-deps $(PACKAGES:%=--editable %)
	@touch .venv/.runtime $@
