PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
TEST_TOOLS := .venv/test-tools

.PHONY: demo test install

demo: $(INSTALLED)
	$(BIN)/rl_node demo

test: $(TEST_TOOLS)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m pytest --numprocesses 2

install: $(INSTALLED)

$(INSTALLED): setup.py constraints.txt
	$(PYTHON) scripts/install.py
	touch $@

$(TEST_TOOLS): $(INSTALLED)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[test]"
	touch $@
