# `make help` lists the targets.
.DEFAULT_GOAL := help
.PHONY: bench-gateway demo simulate demo-llm demo-backlog test-llm help build tools venv test lint bench image up down chaos scaling test-docker test-image

VENV := target/venv
STACK ?= single
COMPOSE := TENDERBUS_STACK=$(STACK) scripts/compose
IS_LINUX := $(filter Linux,$(shell uname))
FROM ?= $(if $(IS_LINUX),host,source)
DOCKER_TESTS = TENDERBUS_BIN_DIR=target/debug cargo test --workspace --test suite $(FEATURES) -- --test-threads 1
export PATH := $(CURDIR)/target/tools:$(PATH)

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-12s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: tools ## Build the binaries into target/release
	cargo build --release --workspace --exclude tenderbus-tests --exclude tenderbus-simulator --bins

test: tools venv ## Run the tests, on a real broker and real processes
	cargo build --workspace --bins
	TENDERBUS_BIN_DIR=target/debug cargo test --workspace
	@if docker info >/dev/null 2>&1; then $(MAKE) --no-print-directory test-docker; \
	else echo "SKIPPED: the compose and container tests, since no Docker engine answers"; fi

test-docker: FEATURES := --features tenderbus-tests/testcontainers
test-docker: test-image ## Run only the tests that need Docker
	$(DOCKER_TESTS) containers:: --ignored --skip containers::chaos --skip containers::scaling

simulate: ## Run SEEDS seeds of the simulator from FIRST on, optimised
	cargo run --release --package tenderbus-simulator -- $(or $(FIRST),0) $(or $(SEEDS),100000)

chaos: test-image ## Do 20,000 tasks on three nodes while parts are killed, paused and cut off
	$(DOCKER_TESTS) containers::chaos --ignored --nocapture

scaling: test-image ## Measure a pool of 1 and of 16 instances
	$(DOCKER_TESTS) containers::scaling --ignored --nocapture

test-image: tools
	cargo build --workspace --bins
	TENDERBUS_IMAGE=tenderbus:test scripts/build-image $(if $(IS_LINUX),target/debug)

bench: tools ## Measure `tenderbus run` beside a plain JetStream work queue
	cargo build --release --workspace --bins
	TENDERBUS_BIN_DIR=target/release target/release/tenderbus-bench

bench-gateway: tools target/litellm/ready ## Measure the gateway beside LiteLLM's proxy
	cargo build --release --workspace --bins
	ulimit -n 8192 && TENDERBUS_BIN_DIR=target/release target/release/tenderbus-bench gateway target/litellm/bin/litellm

target/litellm/ready:
	python3 -m venv target/litellm
	target/litellm/bin/pip install --quiet --disable-pip-version-check 'litellm[proxy]==1.108.22'
	@touch $@

image: build ## Build the image tenderbus:local; FROM=source compiles it inside Docker
	scripts/build-image $(if $(filter host,$(FROM)),target/release)

up: image ## Start the compose stack; STACK=cluster has three broker nodes
	$(COMPOSE) up --detach
	target/release/tenderbus agents

down: ## Stop the compose stack, and keep its data
	$(COMPOSE) --profile ollama down

demo: tools ## See three agents of different skill and price do 120 checked tasks; needs no key
	cargo build --release --package tenderbus
	rm -rf target/demo && cp -R examples/demo target/demo
	cd target/demo && ../release/tenderbus run tasks.csv
	cd target/demo && ../release/tenderbus reputation

# These two wait on a model and on Python, so an optimised build would only be slower to make.
demo-llm: tools ## Do real tasks with a small model under Ollama, beside a command agent
	cargo build --workspace --bin tenderbus
	rm -rf target/demo-llm && cp -R examples/llm target/demo-llm
	cd target/demo-llm && ../../scripts/with-ollama sh -ec '\
		sed "s|http://localhost:11434/v1|$$MODEL_URL|" tenderbus.toml > local.toml; \
		../debug/tenderbus run tasks.jsonl --config local.toml'

demo-backlog: tools ## Have three command agents fix the bugs of a small git repository
	cargo build --workspace --bin tenderbus
	rm -rf target/demo-backlog && cp -R examples/backlog target/demo-backlog
	cd target/demo-backlog/project && git init --quiet && git add --all && \
		git -c user.name=demo -c user.email=demo@example.com commit --quiet --message 'Add stats'
	cd target/demo-backlog && ../debug/tenderbus run issues.jsonl --out patches

test-llm: tools venv ## Run the tests that need a real model, under Ollama
	scripts/with-ollama cargo test --workspace --test suite real_model -- --ignored --test-threads 1

lint: venv ## Check formatting, clippy, ruff and mypy
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --all-features -- --deny warnings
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
