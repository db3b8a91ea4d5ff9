PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-gpu lint install

demo: install
	$(BIN)/vinebench run demo --data sample
	@echo "Next: $(BIN)/vinebench dashboard"

# Two tests share the cores, and threads that spin while they wait would slow each other down many times.
test: install
	$(BIN)/python -m compileall -q src services
	OMP_WAIT_POLICY=PASSIVE $(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder

test-gpu: install
	$(BIN)/pytest tests/gpu

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/installed

.venv/installed: pyproject.toml requirements/constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint requirements/constraints.txt --editable '.[dev]'
	touch $@
