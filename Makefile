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
OWN_PATH := $(PATH)
export PATH := $(CURDIR)/$(BIN):$(PATH)

# More workers than cores, because many tests sit out a timer.
PYTEST_ARGS ?= -n 10
# The Rust tests compile our own crates again, and proptest with the crates whose features it changes. Optimising them
# would take most of the time.
TEST_CRATES := pulumi-rpc ssh-link pulumi-resource-ssh proptest regex-syntax regex-automata globset ignore
UNOPTIMISED := $(foreach crate,$(TEST_CRATES),--config profile.release.package.$(crate).opt-level=0)

include tools/tools.mk
include tools/sdk.mk
include tools/dist.mk
include tools/cross.mk

.PHONY: build check test test-hosts test-peers test-vm test-release test-rust pytest pytest-release demo bench
.PHONY: lint lint-rust lint-layers lint-python lint-node lint-go lint-java lint-shell lint-workflows lint-dependencies

build: $(DONE)/toolchain-rust
	$(CARGO) build --release --locked

# The quick part of `test`, which needs no root and no server.
check: lint-rust lint-layers test-rust

# With clippy. The tests of key formats run ssh-keygen, puttygen and ssh.
test-rust: $(DONE)/toolchain-rust $(DONE)/debian-demo $(DONE)/debian-test
	RUSTC_WORKSPACE_WRAPPER=$(CURDIR)/tools/clippy-as-rustc.sh $(CARGO) test --release --locked --lib $(UNOPTIMISED)

# Many tests wait, so the compilers and linters run beside them.
test:
	@tools/phases.sh 'tools sdk' build -- pytest test-rust 'check-generated lint'

# Collecting once first saves each worker the compilation of every test.
pytest: tools sdk build
	PYTHONDONTWRITEBYTECODE= $(VENV)/pytest --collect-only --snapshot-warn-unused >/dev/null
	$(VENV)/pytest -m 'not (other_hosts or peers or release or scenario or vm or wine)' $(PYTEST_ARGS)

# The tests of commands and files again, with uutils, sudo-rs, ksh93, doas, and the BusyBox of OpenWrt and of ESXi.
test-hosts: tools build
	$(VENV)/pytest -m other_hosts -n 6

# Power cuts and the README's program, on a guest with a kernel of its own.
test-vm: tools vm-tools build sdk-nodejs
	$(VENV)/pytest -m vm -n 2

# The tunnel and the image copy against Docker 29, Podman, buildx, compose and Kubernetes.
test-peers: tools peer-tools build sdk-nodejs
	$(VENV)/pytest -m peers -n 3

# What a release needs besides: the builds for Windows and macOS, the Java SDK, the packages and the ways to install
# them, the examples, and the long scenarios under the Pulumi CLI.
test-release:
	@tools/phases.sh 'tools release-tools sdk' build -- 'lint-java dist pytest-release' check-cross

pytest-release: tools release-tools sdk dist
	$(VENV)/pytest -m 'release or scenario' -n 5

demo: demo-tools build sdk-nodejs
	$(VENV)/python tests/demo.py

# One row, for tuning: make bench BENCH_ARGS='--only down --rounds 3'
bench: demo-tools $(DONE)/host-packages $(DONE)/old-compose $(DONE)/peer-docker-29-optimised $(BIN)/bench-traffic build sdk-nodejs
	@PYTHONPATH=tests $(VENV)/python -m bench $(BENCH_ARGS)

$(BIN)/bench-traffic: $(wildcard tests/bench/traffic/*) | $(DONE)/toolchain-go
	tools/setup/go-quick.sh ../tests/bench/traffic build -o $(CURDIR)/$@ .
	@touch $@

lint: lint-rust lint-layers lint-python lint-node lint-go lint-shell lint-workflows lint-dependencies

# clippy runs in `test-rust`, and on the whole plugin for Windows and macOS in `check-cross`.
lint-rust: $(DONE)/toolchain-rust
	$(CARGO) fmt --all --check

# The GitHub workflow also checks the advisories, whose database is a download that changes every day.
lint-dependencies: $(DONE)/toolchain-rust $(DONE)/linter-cargo-deny
	$(CARGO) deny --locked check licenses sources bans

lint-layers:
	python3 tools/check_layers.py

# mypy takes one file at a time, since every Pulumi program is named __main__.
lint-python: sdk-python
	$(VENV)/ruff check
	$(VENV)/ruff format --check
	for file in $$(find tools examples -name '*.py' -not -path '*/node_modules/*' -not -path '*venv/*' -not -path '*/sdks/*'); do $(VENV)/mypy --strict --no-error-summary $$file; done

lint-node: sdk-nodejs
	$(NODE_MODULES)/.bin/eslint --max-warnings 0 .
	$(NODE_MODULES)/.bin/tsc --noEmit --project tools/node/tsconfig.examples.json

lint-go: $(DONE)/toolchain-go
	unformatted=$$($(BIN)/gofmt -l tools tests examples); [[ -z $$unformatted ]] || { echo "needs gofmt: $$unformatted" >&2; exit 1; }
	tools/setup/go-quick.sh pulumi vet ./...
	tools/setup/go-quick.sh docker-stand-in vet ./...
	tools/setup/go-quick.sh ../tests/bench/traffic vet ./...
	for module in $$(find examples tests/packaging -name go.mod); do tools/go-with-sdk.sh $$(dirname $$module) vet ./...; done

# Part of `test-release`, so that `test` needs no JDK.
lint-java: sdk-java
	$(BIN)/mvn --batch-mode --quiet --file examples/docker-java dependency:build-classpath -Dmdep.outputFile=$(CURDIR)/.tools/java-classpath
	$(BIN)/javac -Xlint:all,-path -Werror -proc:none -d .tools/java-examples -classpath ".tools/sdk-java/target/classes:$$(<.tools/java-classpath)" \
		$$(find examples tests/packaging -name '*.java' -not -path '*/sdks/*')

lint-shell: $(DONE)/debian-test
	find .ci/run tools tests examples provider -name node_modules -prune -o \( -name '*.sh' -o -path .ci/run \) -print0 | xargs -0 $(BIN)/shellcheck --external-sources

# actionlint hands each `run:` to shellcheck.
lint-workflows: $(DONE)/linter-actionlint $(DONE)/debian-test
	$(BIN)/actionlint .github/workflows/*.yml examples/github-actions/*.yml
	$(BIN)/shellcheck --external-sources .github/*.sh
