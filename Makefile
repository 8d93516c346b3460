PYTHON ?= python3
BIN := .venv/bin
ARGS ?=

.PHONY: run test test-slow lint benchmark regression

# The site is built from a red run too; the exit status is the run's.
run: .venv/drivers
	@$(BIN)/harness run $(ARGS); status=$$?; $(BIN)/harness report --source --out site && exit $$status

test: .venv/test-parts
	$(BIN)/pytest tests -n 2 --dist loadfile -m "not slow" -rfEs \
		-o faulthandler_timeout=900 -o faulthandler_exit_on_timeout=true $(ARGS)

test-slow: .venv/test-parts
	@scripts/system-packages slow-tests
	$(BIN)/pytest tests -m slow -rfEs $(ARGS)

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/clang-format --dry-run --Werror $(shell find harness tests -name '*.[ch]')

benchmark: .venv/test-parts
	@scripts/system-packages slow-tests
	$(BIN)/python -m benchmarks $(ARGS)

regression: .venv/drivers
	PATH="$(CURDIR)/$(BIN):$$PATH" examples/pocl-regression/show.sh
	PATH="$(CURDIR)/$(BIN):$$PATH" examples/mali-regression/show.sh

.venv/installed: pyproject.toml
	@PYTHON=$(PYTHON) scripts/system-packages python
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[compiler]'
	@touch $@

.venv/drivers: .venv/installed
	@scripts/system-packages drivers
	@scripts/system-packages gles || echo "Without them, cases on OpenGL ES are unsupported."
	$(BIN)/python -m harness.devices.software
	@touch $@

.venv/dev: .venv/installed
	$(BIN)/pip install --quiet --editable '.[dev]'
	@touch $@

.venv/test-parts: .venv/dev .venv/drivers scripts/system-packages
	@scripts/system-packages tests && touch $@ || echo "Tests that need these packages will skip."
