ifdef AMENT_PREFIX_PATH  # a sourced ROS needs the Python it was built for, whatever .python-version says
PYTHON ?= $(shell cd / && python3 -c 'import sys; print(sys.executable)')
else
PYTHON ?= $(shell command -v python$$(cat .python-version) || echo python3)
endif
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
	$(BIN)/python -m pytest --numprocesses 2 --dist worksteal

install: $(INSTALLED)

$(INSTALLED): setup.py constraints.txt
	$(PYTHON) scripts/install.py
	touch $@

$(TEST_TOOLS): $(INSTALLED)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[test]"
	touch $@
