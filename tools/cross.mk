# Windows and macOS, as far as a Linux machine can check them. docs/platforms.md says what that shows.

.PHONY: check-cross test-wine

check-cross:
	tools/cross/check.sh

test-wine: $(addprefix $(DONE)/,debian-demo debian-test venv wine) .tools/wine/pipes.exe
	tools/cross/build-windows.sh
	$(VENV)/pytest -m wine

$(DONE)/wine: $(addprefix tools/cross/,unpack-wine.sh wine-prefix.sh process-prng.c) | $(DONE)
	tools/cross/unpack-wine.sh
	tools/cross/wine-prefix.sh
	@touch $@

.tools/wine/pipes.exe: $(wildcard tests/wine/pipes/*) | $(DONE)/toolchain-go
	GOOS=windows tools/setup/go-quick.sh ../tests/wine/pipes vet .
	GOOS=windows tools/setup/go-quick.sh ../tests/wine/pipes build -o $(CURDIR)/$@ .
	@touch $@
