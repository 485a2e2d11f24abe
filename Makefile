PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: demo test install

demo: $(INSTALLED)
	$(BIN)/rl_node demo

test: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m pytest

install: $(INSTALLED)

$(INSTALLED): setup.py constraints.txt
	$(PYTHON) scripts/install.py
	touch $@
