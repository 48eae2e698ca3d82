PYTHON ?= python3
BIN := .venv/bin
export MLFLOW_DISABLE_TELEMETRY := true

.PHONY: install demo run test bench results wheel-test lock

install: .venv/installed

.venv/installed: requirements.lock pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --requirement requirements.lock
	$(BIN)/pip install --quiet --no-deps --no-build-isolation --editable .
	touch $@

demo: install
	$(BIN)/kedro run --pipelines full --env demo

run: install
	$(BIN)/kedro run --pipelines full

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest

bench: install
	$(BIN)/python -m benchmarks.networks cpu
	$(BIN)/python -m benchmarks.networks cuda
	$(BIN)/python -m benchmarks.interfaces
	$(BIN)/python -m benchmarks.scale

results: install
	$(BIN)/python -m benchmarks.accuracy
	$(BIN)/python -m benchmarks.suite
	$(BIN)/python -m benchmarks.few_failures
	$(BIN)/python -m benchmarks.fleets
	$(BIN)/python -m benchmarks.faults
	$(BIN)/python -m benchmarks.operations
	$(BIN)/python -m benchmarks.plants
	$(BIN)/python -m benchmarks.floor

wheel-test: install
	bash .ci/try-wheel

lock:
	$(BIN)/python .ci/lock.py > requirements.lock.new
	mv requirements.lock.new requirements.lock
