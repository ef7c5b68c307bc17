# What users install. PULUMI_SSH_REPOSITORY (github.com/OWNER/NAME), read when the plugin is
# compiled, gives the schema and the packed SDKs their download address and Go import path.

DIST := dist
SDK_TOOLS := $(addprefix $(DONE)/,venv node-modules go-gensdk)

.PHONY: dist dist-plugin dist-sdks dist-checksums install install-plugin cargo-install

dist: build $(SDK_TOOLS)
	rm -f $(DIST)/pulumi[-_]*
	tools/dist/plugin.sh host $(PLUGIN) $(DIST)
	tools/dist/sdks.sh $(PLUGIN) $(DIST)
	tools/dist/checksums.sh $(DIST)

# For another platform: make dist-plugin TARGET=aarch64-apple-darwin
ifdef TARGET
dist-plugin: $(DONE)/toolchain-rust
	$(CARGO) build --release --locked --target $(TARGET)
	tools/dist/plugin.sh $(TARGET) target/$(TARGET)/release/pulumi-resource-ssh $(DIST)
else
dist-plugin: build
	tools/dist/plugin.sh host $(PLUGIN) $(DIST)
endif

dist-sdks: build $(SDK_TOOLS)
	tools/dist/sdks.sh $(PLUGIN) $(DIST)

dist-checksums:
	tools/dist/checksums.sh $(DIST)

install: dist
	@tools/dist/install.sh $(DIST)

# Needs only Rust and the Pulumi CLI. `pulumi package add ssh` then generates an SDK.
install-plugin: build
	pulumi plugin install resource ssh $$(tools/dist/version.sh) --reinstall --file $(PLUGIN)

# The plugin as `cargo install --git` builds it, for tests/packaging.
cargo-install: $(DONE)/cargo-install

$(DONE)/cargo-install: tools/dist/cargo-install.sh Cargo.toml Cargo.lock $(shell find provider -type f) | build
	tools/dist/cargo-install.sh .tools/cargo-install $(UNOPTIMISED)
	@touch $@
