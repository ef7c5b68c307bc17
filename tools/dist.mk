# What users install. PULUMI_SSH_REPOSITORY (github.com/OWNER/NAME), read when the plugin is
# compiled, gives the schema and the packed SDKs their download address and Go import path.

DIST := dist
SDK_TOOLS := $(addprefix $(DONE)/,venv node-modules go-gensdk)

.PHONY: dist dist-plugin dist-sdks dist-checksums install need-pulumi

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

# Needs only Rust, a C compiler and the user's own Pulumi CLI, which then generates each project's SDK.
install: need-pulumi build
	@PATH="$(OWN_PATH)" tools/dist/install.sh $(PLUGIN)

# Before the build, which takes minutes.
need-pulumi:
	@PATH="$(OWN_PATH)" command -v pulumi >/dev/null || { echo "The Pulumi CLI is not on the PATH. Install it, and run this again." >&2; exit 1; }
