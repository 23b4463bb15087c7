# Each target sets up what it needs in .venv, at the versions in requirements.lock.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python

# The tests start hundreds of processes, each of which would otherwise compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test check wheel format lock docs

demo: .venv/installed
	$(BIN)/dprelease demo

test: .venv/installed-dev
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadfile

# mypy and import-linter cannot follow the mapping of folders to packages, so they read a staged copy.
check: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build/tree build/lib
	$(INSTALL) --no-deps --reinstall --target build/tree .
	cd build/tree && ../../$(BIN)/mypy --config-file ../../pyproject.toml --cache-dir ../mypy -p dprelease
	cd build/tree && ../../$(BIN)/lint-imports --config ../../pyproject.toml --no-cache

# Installs as a user would: the newest releases, not the locked ones. Try EXTRAS=[models,postgres,spark].
wheel: $(BIN)/uv
	rm -rf build/wheel build/lib
	$(BIN)/uv build --quiet --wheel --out-dir build/wheel
	$(BIN)/uv venv --quiet --python $(PYTHON) build/wheel/env
	$(BIN)/uv pip install --quiet --python build/wheel/env "$$(ls build/wheel/*.whl)$(EXTRAS)"
	build/wheel/env/bin/python -I $(CURDIR)/tests/installed.py

docs: .venv/installed-dev
	$(BIN)/python -m docs.generate

format: .venv/installed-dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

lock: $(BIN)/uv
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --all-extras --group dev \
		--no-header --no-annotate pyproject.toml --output-file requirements.lock

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv

.venv/installed: pyproject.toml requirements.lock | $(BIN)/uv
	$(INSTALL) --constraint requirements.lock --editable .
	touch $@

.venv/installed-dev: pyproject.toml requirements.lock | $(BIN)/uv
	$(INSTALL) --constraint requirements.lock --editable . --group dev
	touch $@ .venv/installed
