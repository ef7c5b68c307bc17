#!/usr/bin/env bash
# Unpacks Debian's Wine and MinGW, and whatever they need that this machine lacks, into .tools/wine/root.
# shellcheck source=tools/setup/common.sh
source "$(dirname "$0")/../setup/common.sh"
take_turn wine

WINE=$TOOLS/wine
TREE=$WINE/root
APT=(-o "Dir::State::Lists=$WINE/lists" -o "Dir::Cache=$WINE/cache" -o "APT::Sandbox::User=$(id -un)")
# Wine finds its parts by relative paths, so they must all be in the tree even where the machine has them.
packages=(wine64 libwine libz-mingw-w64 gcc-mingw-w64-x86-64-win32 binutils-mingw-w64-x86-64 mingw-w64-x86-64-dev mingw-w64-common)

installed apt-get >/dev/null || lack "apt-get: the Wine tests run only on Debian and its relatives."
say "unpacking Wine and MinGW from Debian's packages"
mkdir -p "$WINE"/{lists/partial,cache/archives/partial,downloads} "$TREE"
apt-get "${APT[@]}" -qq update
mapfile -t needed < <(apt-get "${APT[@]}" --simulate --no-install-recommends install "${packages[@]}" | awk '$1 == "Inst" { print $2 }')
(cd "$WINE/downloads" && apt-get "${APT[@]}" -qq download "${packages[@]}" "${needed[@]}")
for archive in "$WINE"/downloads/*.deb; do dpkg -x "$archive" "$TREE"; done
rm -r "$WINE/downloads"
