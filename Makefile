# Each target sets up what it needs in .venv. Choose the interpreter with `make PYTHON=python3.13`.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-arm test-windows fuzz fuzz-sources lint docs clean

demo: .venv/has-viz
	$(BIN)/minigraph demo

test: .venv/has-test
	$(BIN)/python -m pytest -q -n auto --dist worksteal

# Every kind of kernel, routine and loop, on a Python for another machine that lives in .machines.
# test-arm needs Debian and qemu-user-static, and test-windows needs wine and micromamba.
test-arm test-windows: test-%: | $(BIN)/pip
	tests/machines/python-$* -m tests.machines.check

# Random graphs in every mode. `make fuzz FIRST=417 COUNT=1` repeats the graph of one seed.
COUNT ?= 20000
FIRST ?= 0
fuzz: .venv/has-test
	$(BIN)/python -m tests.fuzz.run --count $(COUNT) --first $(FIRST)

# Random Python functions, plain and under jit: by themselves, with outside state, and their gradients.
# It takes FIRST and COUNT too.
fuzz-sources: COUNT = 5000
fuzz-sources: .venv/has-test
	$(BIN)/python -m tests.fuzz.run_sources --count $(COUNT) --first $(FIRST)
	$(BIN)/python -m tests.fuzz.run_sources --count $(COUNT) --first $(FIRST) --stateful
	$(BIN)/python -m tests.fuzz.run_sources --count $(COUNT) --first $(FIRST) --gradients

lint: .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PYTHON=$(abspath $(BIN))/python .ci/typecheck
	.ci/assembled $(abspath $(BIN))/lint-imports --no-cache --no-logo
	.ci/assembled $(abspath $(BIN))/python $(abspath .ci/structure.py)

docs: .venv/has-test
	$(BIN)/python docs/generate.py

clean:
	rm -rf .venv .machines build dist *.egg-info minigraph-demo.*

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "minigraph needs Python 3.11 or newer: try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	@touch $@
