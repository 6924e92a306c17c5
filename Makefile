# `make help` lists the targets.
.DEFAULT_GOAL := help
.PHONY: help build tools venv test lint bench

VENV := target/venv
export PATH := $(CURDIR)/target/tools:$(PATH)

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-12s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: tools ## Build the binaries into target/release
	cargo build --release --workspace --exclude tenderbus-tests --bins

test: tools venv ## Run the tests, on a real broker and real processes
	cargo build --workspace --bins
	TENDERBUS_BIN_DIR=target/debug cargo test --workspace

lint: venv ## Check formatting, clippy, ruff and mypy
	cargo fmt --all --check
	cargo clippy --workspace --all-targets -- --deny warnings
	$(VENV)/bin/ruff check --cache-dir target/ruff .
	$(VENV)/bin/ruff format --cache-dir target/ruff --check .
	git ls-files '*.py' | xargs -r -n 1 $(VENV)/bin/mypy --strict --cache-dir target/mypy

tools: ## Put nats-server in target/tools, unless a new enough one is on PATH
	@scripts/get-nats-server target/tools

venv: $(VENV)/ready ## Put the Python packages that the tests use in target/venv

$(VENV)/ready: tests/requirements.txt
	python3 -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --disable-pip-version-check --requirement $<
	@touch $@
