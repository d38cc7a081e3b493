PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/python -m pytest -q -n auto --maxprocesses 4 --dist worksteal

.PHONY: train lint pytest test test-all test-asan

train: .venv/installed
	$(BIN)/python train.py $(ARGS)

test: .venv/installed-dev
	$(MAKE) -j 2 lint pytest

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

pytest: .venv/installed-dev
	$(PYTEST) -m "not slow and not broad" $(ARGS)

test-all: test
	$(PYTEST) -m "slow or broad" $(ARGS)

# The sanitizer's library must be loaded first, and libstdc++ with it for the sake of exceptions.
test-asan: .venv/installed-dev
	CXX="g++ -g -fsanitize=address" ASAN_OPTIONS=detect_leaks=0 \
	LD_PRELOAD="$$(g++ -print-file-name=libasan.so) $$(g++ -print-file-name=libstdc++.so)" \
	$(BIN)/python -m pytest -q --capture=sys tests/models/rnn \
		--ignore tests/models/rnn/test_cpp_build.py --ignore-glob "*triton*" $(ARGS)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -e .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -e ".[dev]"
	touch $@ .venv/installed
