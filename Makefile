PYTHON ?= python3
# numba has no wheels for Python 3.14 on Intel Macs.
NEWEST := $(if $(filter Darwin-x86_64,$(shell uname -s)-$(shell uname -m)),13,14)
BIN := .venv/bin
WARM := $(BIN)/python -c "import lipkit, matplotlib.pyplot; lipkit.warm_up()"
# uv is many times faster than pip, but does not read pip's settings for mirrors and proxies.
install = $(BIN)/uv pip install --quiet --python .venv --compile-bytecode --constraint constraints.txt $1 \
	|| $(BIN)/python -m pip install --constraint constraints.txt $1

.PHONY: lab setup test site demo benchmark constraints

lab: .venv/.student
	$(BIN)/lipkit start work

setup: .venv/.developer

test: setup
	$(BIN)/python -m tests

# `make site ASSIGNMENTS="00 01"` includes only those assignments.
site: setup
	$(BIN)/lipkit site $(ASSIGNMENTS) --out site

demo: setup
	$(BIN)/python -m lipkit_grader.demo demo

benchmark: setup
	$(BIN)/python -m benchmarks

# Keeps the present pins where it can; `make constraints UPGRADE=--upgrade` moves them all.
constraints: | $(BIN)/uv
	printf '%s\n' '.[dev]' './grader[site]' | $(BIN)/uv pip compile - --quiet $(UPGRADE) \
		--universal --python-version 3.11.0 --no-annotate --output-file constraints.txt \
		--no-emit-package lipkit --no-emit-package lipkit-grader \
		--custom-compile-command "make constraints"

$(BIN)/uv:
	@$(PYTHON) -c "import sys; sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, $(NEWEST)))" || { \
		echo "lipkit needs Python 3.11 to 3.$(NEWEST) here. Name one, as in: make lab PYTHON=python3.13"; \
		exit 1; }
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt uv

.venv/.student: pyproject.toml constraints.txt | $(BIN)/uv
	$(call install,--editable .)
	$(WARM)
	touch $@

# .gitconfig makes git compare and merge notebooks by cell, with nbdime.
.venv/.developer: pyproject.toml grader/pyproject.toml constraints.txt | $(BIN)/uv
	test ! -e .git || git config --replace-all include.path ../.gitconfig '^\.\./\.gitconfig$$'
	$(call install,--editable ".[dev]" --editable "./grader[site]")
	$(WARM)
	touch .venv/.student $@
