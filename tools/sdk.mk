# Generating the SDKs, and compiling them for the tests and examples.

SDK_LANGUAGES := nodejs python go dotnet java
sdk_sources = $(shell find sdk/$(1) -type f -not -path '*/__pycache__/*' 2>/dev/null)

.PHONY: generate generate-sdk check-generated sdk sdk-nodejs sdk-python sdk-go sdk-java sdk-dotnet

# Remakes schema.json from the Rust types, then the SDKs from it.
generate: build
	$(PLUGIN) schema > .tools/schema.json
	mv .tools/schema.json schema.json
	$(MAKE) --no-print-directory generate-sdk

# Remakes the SDKs and docs/reference.md from schema.json as it stands, without cargo.
generate-sdk: $(DONE)/go-gensdk $(DONE)/venv
	tools/generate-sdk.sh write $(SDK_LANGUAGES)
	$(VENV)/python tools/reference.py > docs/reference.md

check-generated: build $(DONE)/go-gensdk $(DONE)/venv
	$(PLUGIN) schema | diff -u schema.json - || { echo "schema.json is stale: run 'make generate'" >&2; exit 1; }
	tools/generate-sdk.sh check $(SDK_LANGUAGES)
	$(VENV)/python tools/reference.py | diff -u docs/reference.md - || { echo "docs/reference.md is stale: run 'make generate'" >&2; exit 1; }

# The SDKs that `make test` runs programs with.
sdk: sdk-nodejs sdk-python sdk-go
sdk-nodejs sdk-python sdk-go sdk-java: sdk-%: $(DONE)/sdk-%

# A copy rather than a link, so that it finds the same @pulumi/pulumi as the programs that use it.
$(DONE)/sdk-nodejs: $(DONE)/node-modules tools/compile-node-sdk.sh $(call sdk_sources,nodejs)
	tools/compile-node-sdk.sh sdk/nodejs $(NODE_MODULES)/pulumi-ssh
	@touch $@

# Installed rather than put on the path, since it reads its version from the package's metadata.
$(DONE)/sdk-python: $(DONE)/venv tools/build-wheel.sh $(call sdk_sources,python)
	rm -rf .tools/wheel
	tools/build-wheel.sh sdk/python .tools/wheel
	$(VENV)/pip install --quiet --disable-pip-version-check --no-index --no-deps --force-reinstall .tools/wheel/*.whl
	$(VENV)/python -c 'import pulumi_ssh'
	@touch $@

$(DONE)/sdk-go: tools/pulumi/go.mod $(call sdk_sources,go) | $(DONE)/toolchain-go
	tools/go-with-sdk.sh sdk/go build ./...
	@touch $@

# A copy, which keeps Maven's output out of sdk/.
$(DONE)/sdk-java: $(call sdk_sources,java) | $(DONE)/toolchain-java
	rm -rf .tools/sdk-java
	cp -R sdk/java .tools/sdk-java
	$(BIN)/mvn --batch-mode --quiet --file .tools/sdk-java compile
	@touch $@

# Compiles the SDK and the C# examples. It needs the .NET SDK and NuGet, so only the GitHub workflow runs it.
sdk-dotnet:
	dotnet build sdk/dotnet
	dotnet build examples/docker-csharp
	cd examples/reference/csharp && for file in *.cs; do dotnet build --no-incremental --no-dependencies -p:Example=$$file; done
