# Everything that set-up fetches or builds goes under .tools/.
SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.DELETE_ON_ERROR:
.DEFAULT_GOAL := build

BIN := .tools/bin
DONE := .tools/done
VENV := .tools/venv/bin
NODE_MODULES := .tools/node/node_modules
PLUGIN := target/release/pulumi-resource-ssh
CARGO := $(BIN)/cargo
export PATH := $(CURDIR)/$(BIN):$(PATH)

SDK_LANGUAGES := nodejs
PYTEST_ARGS ?= -n 6

include tools/tools.mk

.PHONY: build test demo bench generate generate-sdk check-generated sdk
.PHONY: lint lint-rust lint-python lint-node lint-go lint-shell

build: $(DONE)/toolchain-rust
	$(CARGO) build --release --locked

test: tools $(BIN)/bench-traffic build sdk lint check-generated
	$(CARGO) test --release --locked
	$(VENV)/pytest $(PYTEST_ARGS)

demo: demo-tools build sdk
	$(VENV)/python tests/demo.py

# One row, for tuning: make bench BENCH_ARGS='--only down --rounds 3'
bench: demo-tools $(BIN)/bench-traffic build sdk
	@PYTHONPATH=tests $(VENV)/python -m bench $(BENCH_ARGS)

$(BIN)/bench-traffic: $(wildcard tests/bench/traffic/*) | $(DONE)/toolchain-go
	tools/setup/go-quick.sh ../tests/bench/traffic build -o $(CURDIR)/$@ .
	@touch $@

# Remakes schema.json from the Rust types, then the SDKs from it.
generate: build
	$(PLUGIN) schema > .tools/schema.json
	mv .tools/schema.json schema.json
	$(MAKE) --no-print-directory generate-sdk

# Remakes the SDKs from schema.json as it stands, without cargo.
generate-sdk: $(DONE)/go-gensdk
	tools/generate-sdk.sh write $(SDK_LANGUAGES)

check-generated: build $(DONE)/go-gensdk
	$(PLUGIN) schema | diff -u schema.json - || { echo "schema.json is stale: run 'make generate'" >&2; exit 1; }
	tools/generate-sdk.sh check $(SDK_LANGUAGES)

# Compiles sdk/nodejs into .tools/node/node_modules/pulumi-ssh.
sdk: $(DONE)/sdk-nodejs

$(DONE)/sdk-nodejs: $(DONE)/node-modules tools/compile-node-sdk.sh schema.json $(shell find sdk/nodejs -type f 2>/dev/null)
	tools/compile-node-sdk.sh
	@touch $@

lint: lint-rust lint-python lint-node lint-go lint-shell

lint-rust: $(DONE)/toolchain-rust
	$(CARGO) fmt --all --check
	$(CARGO) clippy --locked --workspace --all-targets -- -D warnings

lint-python: $(DONE)/venv
	$(VENV)/ruff check
	$(VENV)/ruff format --check

lint-node: sdk
	$(NODE_MODULES)/.bin/eslint --max-warnings 0 .
	$(NODE_MODULES)/.bin/tsc --noEmit --project tools/node/tsconfig.examples.json

lint-go: $(DONE)/toolchain-go
	unformatted=$$($(BIN)/gofmt -l tools tests/bench); [[ -z $$unformatted ]] || { echo "needs gofmt: $$unformatted" >&2; exit 1; }
	tools/setup/go-quick.sh pulumi vet ./...
	tools/setup/go-quick.sh docker-stand-in vet ./...
	tools/setup/go-quick.sh ../tests/bench/traffic vet ./...

lint-shell: $(DONE)/debian-test
	find .ci/run tools tests examples -name node_modules -prune -o \( -name '*.sh' -o -path .ci/run \) -print0 | xargs -0 $(BIN)/shellcheck --external-sources
