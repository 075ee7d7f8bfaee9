PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test site vscode wheel-check git-check lowest-check

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

demo: install
	run=$$(mktemp -d)/cars && \
	$(BIN)/ntc search examples/cars.ntc cars --evaluations 300 -o $$run && \
	cat $$run/model.py

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -n 2

site: install
	$(BIN)/mkdocs build --quiet

# Packages the VS Code extension in a copy, so that npm leaves nothing in the checkout.
vscode:
	set -e; place=$$(mktemp -d); trap 'rm -rf $$place' EXIT; mkdir -p dist; \
	cp editors/vscode/* LICENSE $$place; cd $$place; \
	npm install --no-package-lock --ignore-scripts --no-audit --no-fund; \
	npx --no vsce package --allow-missing-repository --out "$(CURDIR)/dist/ntc.vsix"

# Each installs ntc apart from the checkout, and runs the README's first search from there, on the
# shipped data. Only the dependencies come from .venv. The wheel is built from the source
# distribution, and git installs the last commit.
wheel-check: PACKAGE = $$($$bin/python -m build --outdir $$place . >/dev/null && echo $$place/*.whl)
git-check: PACKAGE = git+file://$(CURDIR)
wheel-check git-check: install
	set -e; bin=$(abspath $(BIN)); place=$$(mktemp -d); trap 'rm -rf $$place' EXIT; \
	$$bin/pip install --quiet --no-deps --target $$place/site $(PACKAGE); \
	cp examples/cars.ntc $$place; \
	search=$$(grep -m 1 '^ntc search' README.md); \
	cd $$place; export PYTHONPATH=$$place/site PATH=$$place/site/bin:$$PATH; \
	$$bin/python -c "import ntc, ntc_data, ntc_grammars as g; \
	assert all(m.__file__.startswith('$$place') for m in (ntc, ntc_data, g))"; \
	ntc check resnet; \
	$$search; \
	test -s runs/cars/report.html

# Installs the lowest version that pyproject.toml admits of each dependency, extras included, in an
# environment of its own, and tests with those. A bound must name a release that exists.
LOWEST ?= .venv-lowest
lowest-check:
	$(PYTHON) -m venv $(LOWEST)
	sed -n '/^dependencies/,/^cluster/p' pyproject.toml | grep -oE '"[^"]+>=[0-9.]+' \
		| sed -E 's/"|\[.*\]//g; s/>=/==/' > $(LOWEST)/lowest.txt
	$(LOWEST)/bin/pip install --quiet --no-compile --only-binary :all: \
		--constraint $(LOWEST)/lowest.txt --editable ".[onnx,cluster]" pytest
	$(LOWEST)/bin/pytest tests/smoke.py
