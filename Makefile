PYTHON ?= python3
BIN := .venv/bin
# uv provides the interpreter that .python-version names. Without one on PATH, it is installed in the checkout.
UV := $(or $(shell command -v uv),.uv/bin/uv)
export UV_COMPILE_BYTECODE ?= 1
GATED := benchmarks -k "synthetic and 1k and test_case" --fraud-methods=XGB_default,CB_default,LogisticMeta_GBM,FraudGBM

.PHONY: bench test test-unit lint gate baseline

bench: .venv/installed
	$(BIN)/pytest benchmarks -k ieee $(ARGS)

test: .venv/installed
	$(BIN)/pytest -n 2 --dist loadfile $(ARGS)

test-unit: .venv/installed
	$(BIN)/pytest -n 2 --dist loadfile -m "not end_to_end" $(ARGS)

lint: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

gate: .venv/installed
	$(BIN)/pytest -q $(GATED) --fraud-gate-quality --benchmark-compare=.ci/baseline.json

baseline: .venv/installed
	$(BIN)/pytest -q $(GATED) --benchmark-json=.ci/baseline.json

.uv/bin/uv:
	$(PYTHON) -m venv .uv
	.uv/bin/pip install --quiet uv

.venv/pyvenv.cfg: .python-version | $(UV)
	$(UV) venv --quiet --clear .venv

.venv/installed: .venv/pyvenv.cfg pyproject.toml constraints.txt | $(UV)
	$(UV) pip install --quiet --python .venv --constraints constraints.txt --editable '.[cluster,foundation,tabm,tuning,dev]'
	touch $@
