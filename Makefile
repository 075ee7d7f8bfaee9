PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test wheel-check

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

demo: install
	run=$$(mktemp -d)/sunspots && \
	$(BIN)/ntc search sigma-pi sunspots --lags 9 --time 5s -o $$run && \
	cat $$run/model.py

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -n 2

# Builds the wheel from the source distribution, installs it apart from the checkout, and runs
# the shipped grammars and data from there. Only the dependencies come from .venv.
wheel-check: install
	set -e; bin=$(abspath $(BIN)); place=$$(mktemp -d); trap 'rm -rf $$place' EXIT; \
	$$bin/python -m build --outdir $$place . >/dev/null; \
	$$bin/pip install --quiet --no-deps --target $$place/site $$place/*.whl; \
	cd $$place; export PYTHONPATH=$$place/site; \
	$$bin/python -c "import ntc, ntc_data, ntc_grammars as g; \
	assert all(m.__file__.startswith('$$place') for m in (ntc, ntc_data, g))"; \
	$$bin/python site/bin/ntc check resnet; \
	$$bin/python site/bin/ntc search sigma-pi sunspots --lags 9 --evaluations 500 -o run; \
	test -s run/report.html
