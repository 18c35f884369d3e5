PYTHON ?= python3
BIN = .venv/bin
INSTALL = $(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt

# The tests start over a hundred processes, and each would compile Cavity's source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test ready lint warm-1 warm-2 bench constraints

run: .venv/installed
	$(BIN)/cavity serve $(ARGS)

test: ready
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder $(ARGS)

ready: lint .venv/generator/installed warm-1 warm-2

# With --jobs, the two share the compiling of the kernels.
warm-1 warm-2: .venv/installed-dev
	$(BIN)/cavity warm

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# The two variables would slow the SciPy peer.
bench: .venv/installed-bench
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks $(ARGS)

constraints: .venv/ready
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 \
		--upgrade --no-header --no-annotate --output-file constraints.txt

.venv/ready:
	$(PYTHON) -m venv .venv
	touch $@

# openapi-python-client needs older versions of typer and httpx than Cavity's, so it lives by itself.
.venv/generator/installed: .venv/ready tests/generator.txt
	$(PYTHON) -m venv .venv/generator
	.venv/generator/bin/pip install --quiet --disable-pip-version-check --requirement tests/generator.txt
	touch $@

.venv/installed: .venv/ready pyproject.toml constraints.txt
	$(INSTALL) --editable .
	touch $@

.venv/installed-%: .venv/ready pyproject.toml constraints.txt
	$(INSTALL) --editable '.[$*]'
	touch $@
