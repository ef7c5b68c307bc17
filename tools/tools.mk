# The programs that the demo and the tests run. A file in .tools/done marks each finished step;
# delete it to repeat the step.

DEMO_PROGRAMS := sshd ssh ssh-keygen socat rsync busybox dockerd containerd containerd-shim-runc-v2 runc docker curl gzip zstd openssl
TEST_PROGRAMS := scp ssh-agent ssh-add ssh-keyscan dropbear dropbearkey puttygen shellcheck postgres initdb psql docker-registry

.PHONY: tools demo-tools peer-tools release-tools vm-tools

# The quick steps come first, so that a machine that lacks something hears of it at once.
demo-tools: $(addprefix $(DONE)/,debian-demo venv node-modules go-pulumi go-pulumi-language-nodejs go-pulumi-resource-docker)

tools: demo-tools $(BIN)/bench-traffic $(addprefix $(DONE)/,debian-test node-snapshot host-packages guest busybox-openwrt busybox-esxi new-openssh old-compose go-gensdk linter-actionlint linter-cargo-deny \
	$(addprefix go-pulumi-language-,python python-exec go yaml))

peer-tools: $(addprefix $(DONE)/peer-,conda docker-29)

release-tools: $(addprefix $(DONE)/,toolchain-java go-pulumi-language-java)

vm-tools: $(DONE)/vm

$(DONE):
	@mkdir -p $@

$(DONE)/debian-demo: tools/setup/debian.sh tools/tools.mk | $(DONE)
	tools/setup/debian.sh $(DEMO_PROGRAMS)
	@touch $@

$(DONE)/debian-test: tools/setup/debian.sh tools/tools.mk | $(DONE)
	tools/setup/debian.sh $(TEST_PROGRAMS)
	@touch $@

$(DONE)/host-packages: tools/setup/host-packages.sh | $(DONE)
	tools/setup/host-packages.sh
	@touch $@

$(DONE)/guest: tools/setup/guest.sh | $(DONE)
	tools/setup/guest.sh
	@touch $@

$(DONE)/vm: tools/setup/vm.sh $(DONE)/guest
	tools/setup/vm.sh
	@touch $@

$(DONE)/busybox-%: tools/setup/busybox.sh tools/busybox/%.txt | $(DONE)
	tools/setup/busybox.sh $*
	@touch $@

$(DONE)/new-openssh: tools/setup/new-openssh.sh | $(DONE)
	tools/setup/new-openssh.sh
	@touch $@

$(DONE)/old-compose: tools/setup/old-compose.sh | $(DONE)
	tools/setup/old-compose.sh
	@touch $@

$(DONE)/linter-%: tools/setup/linter.sh | $(DONE)
	tools/setup/linter.sh $*
	@touch $@

$(DONE)/peer-%: tools/setup/peer.sh | $(DONE)
	tools/setup/peer.sh $*
	@touch $@

$(DONE)/peer-docker-29 $(DONE)/peer-docker-29-optimised: tools/docker-29/go.mod | $(DONE)/toolchain-go

$(DONE)/toolchain-%: tools/setup/toolchain.sh | $(DONE)
	tools/setup/toolchain.sh $*
	@touch $@

$(DONE)/venv: tools/requirements.txt | $(DONE)
	tools/setup/venv.sh
	@touch $@

$(DONE)/node-modules: tools/node/package.json tools/node/package-lock.json | $(DONE)/toolchain-node
	mkdir -p .tools/node
	cp $^ .tools/node/
	cd .tools/node && npm ci --ignore-scripts --no-audit --no-fund
	@touch $@

$(DONE)/node-snapshot: tools/setup/node-snapshot.sh $(DONE)/toolchain-node | $(DONE)/node-modules
	tools/setup/node-snapshot.sh
	@touch $@

$(DONE)/go-%: tools/setup/go-program.sh | $(DONE)
	tools/setup/go-program.sh $*
	@touch $@

$(addprefix $(DONE)/go-,pulumi gensdk pulumi-language-python-exec pulumi-language-java): tools/pulumi/go.mod
$(addprefix $(DONE)/go-pulumi-language-,nodejs python go): tools/language-hosts/go.mod
$(addprefix $(DONE)/go-pulumi-,resource-docker language-yaml): tools/docker-stand-in/go.mod
$(DONE)/go-pulumi-resource-docker: tools/docker-stand-in/main.go | $(DONE)/go-pulumi
$(DONE)/go-pulumi: tools/setup/pulumi-release.sh | $(DONE)/debian-demo
$(addprefix $(DONE)/go-pulumi-language-,nodejs python python-exec go yaml java): $(DONE)/go-pulumi
$(DONE)/go-gensdk: $(wildcard tools/pulumi/gensdk/*)
