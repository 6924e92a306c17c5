# `make help` lists the targets.
.DEFAULT_GOAL := help
.PHONY: soak fixture dist test-packages
.PHONY: demo simulate demo-llm demo-backlog test-llm help build debug tools venv test lint bench image up down chaos scaling test-docker test-image

VENV := target/venv
STACK ?= single
PROFILE ?= release
COMPOSE := TENDERBUS_STACK=$(STACK) scripts/compose
IS_LINUX := $(filter Linux,$(shell uname))
FROM ?= $(if $(IS_LINUX),host,source)
# Every command of a profile selects the same packages and features, so nothing is compiled twice.
RELEASE := cargo build --release --workspace
DEBUG := --workspace --all-features
BIN_DIR := target/debug
SUITE = TENDERBUS_BIN_DIR=$(BIN_DIR) cargo test $(DEBUG) --test suite --
DOCKER_TESTS = $(SUITE) --test-threads 1
export PATH := $(CURDIR)/target/tools:$(PATH)

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-12s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: tools ## Build the binaries into target/release
	$(RELEASE) --bins

dist: ## Pack the binaries, nats-server and their licences into a tarball in target/package
	cargo build --locked --profile $(PROFILE) --workspace --bins
	scripts/pack target/$(PROFILE:dev=debug) $(NATS_DIR)

test-packages: ## Package every crate, and check that each has all the files that it needs
	scripts/check-packages

debug: tools
	cargo build $(DEBUG) --all-targets

test: lint test-packages debug ## Lint, then run the tests, on a real broker and real processes
	TENDERBUS_BIN_DIR=$(BIN_DIR) cargo test $(DEBUG) --no-fail-fast
	@if docker info >/dev/null 2>&1; then $(MAKE) --no-print-directory test-docker; \
	else echo "SKIPPED: the compose and container tests, since no Docker engine answers"; fi

test-docker: test-image ## Run only the tests that need Docker
	$(DOCKER_TESTS) containers:: --ignored --skip containers::chaos --skip containers::scaling

simulate: ## Run SEEDS seeds of the simulator from FIRST on, optimised
	$(RELEASE) --bin tenderbus-simulator
	target/release/tenderbus-simulator $(or $(FIRST),0) $(or $(SEEDS),100000)

chaos scaling: BIN_DIR := target/release

chaos: build test-image ## Do 20,000 tasks on three nodes while parts are killed, paused and cut off
	$(DOCKER_TESTS) containers::chaos --ignored --nocapture

scaling: build test-image ## Measure a pool of 1 and of 16 instances
	$(DOCKER_TESTS) containers::scaling --ignored --nocapture

# Huge pages, and the large blocks that glibc keeps for reuse, would hide a small leak or mimic one.
soak: export MIMALLOC_ALLOW_THP := 0
soak: export MALLOC_MMAP_THRESHOLD_ := 131072
soak: $(if $(TENDERBUS_BIN_DIR),debug,build) ## Keep a market under load and faults for MINUTES, and check for losses and leaks
	TENDERBUS_BIN_DIR=$(or $(TENDERBUS_BIN_DIR),target/release) \
		target/$(if $(TENDERBUS_BIN_DIR),debug,release)/tenderbus-soak $(or $(MINUTES),60)

fixture: debug ## Record the stored data of this release in tests/fixtures
	$(SUITE) stored::record --ignored

test-image: debug
	TENDERBUS_IMAGE=tenderbus:test scripts/build-image $(if $(IS_LINUX),$(BIN_DIR))

bench: build target/celery/ready target/litellm/ready ## Measure everything beside its peers, or the parts in ONLY
	ulimit -n 8192 && TENDERBUS_BIN_DIR=target/release target/release/tenderbus-bench $(ONLY)

target/celery/ready: PEER := celery[redis]==5.7.0
target/litellm/ready: PEER := litellm[proxy]==1.108.22
target/celery/ready target/litellm/ready:
	python3 -m venv $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check '$(PEER)'
	@touch $@

image: build ## Build the image tenderbus:local; FROM=source compiles it inside Docker
	scripts/build-image $(if $(filter host,$(FROM)),target/release)

up: image ## Start the compose stack; STACK=cluster has three broker nodes
	$(COMPOSE) up --detach
	target/release/tenderbus agents

down: ## Stop the compose stack, and keep its data
	$(COMPOSE) --profile ollama down

demo: tools ## See three agents of different skill and price do 120 checked tasks; needs no key
	$(RELEASE) --bin tenderbus
	rm -rf target/demo && cp -R examples/demo target/demo
	cd target/demo && ../release/tenderbus run tasks.csv
	cd target/demo && ../release/tenderbus reputation

demo-llm: tools ## Do real tasks with a small model under Ollama, beside a command agent
	$(RELEASE) --bin tenderbus
	rm -rf target/demo-llm && cp -R examples/llm target/demo-llm
	cd target/demo-llm && ../../scripts/with-ollama sh -ec '\
		sed "s|http://localhost:11434/v1|$$MODEL_URL|" tenderbus.toml > local.toml; \
		../release/tenderbus run tasks.jsonl --config local.toml'

demo-backlog: tools ## Have three command agents fix the bugs of a small git repository
	$(RELEASE) --bin tenderbus
	rm -rf target/demo-backlog && cp -R examples/backlog target/demo-backlog
	cd target/demo-backlog/project && git init --quiet && git add --all && \
		git -c user.name=demo -c user.email=demo@example.com commit --quiet --message 'Add stats'
	cd target/demo-backlog && ../release/tenderbus run issues.jsonl --out patches

test-llm: debug venv ## Run the tests that need a real model, under Ollama
	scripts/with-ollama env $(SUITE) real_model --ignored --test-threads 1

lint: venv ## Check formatting, clippy, ruff and mypy
	cargo fmt --all --check
	cargo clippy $(DEBUG) --all-targets -- --deny warnings
	$(VENV)/bin/ruff check --cache-dir target/ruff .
	$(VENV)/bin/ruff format --cache-dir target/ruff --check .
	git ls-files '*.py' ':!python/src' | xargs -r -n 1 $(VENV)/bin/mypy --strict --cache-dir target/mypy
	$(VENV)/bin/mypy --config-file python/pyproject.toml --cache-dir target/mypy-package python/src

tools: ## Put nats-server in target/tools, unless a new enough one is on PATH
	@scripts/get-nats-server target/tools

venv: $(VENV)/ready ## Put the Python packages that the tests use in target/venv

$(VENV)/ready: tests/requirements.txt python/pyproject.toml $(wildcard python/*.py python/src/tenderbus/*.py proto/tenderbus/v1/*)
	python3 -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --disable-pip-version-check --requirement $< ./python
	@touch $@
