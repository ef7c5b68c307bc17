#!/usr/bin/env bash
# Usage: plugin.sh TRIPLE|host BINARY FOLDER
# Packs a built plugin into FOLDER, as `pulumi plugin install` expects it. BINARY may lack its .exe.
# shellcheck source=tools/dist/common.sh
source "$(dirname "$0")/common.sh"
[[ $# == 3 ]] || fail "usage: plugin.sh TRIPLE|host BINARY FOLDER"

archive=$(plugin_archive "$1")
suffix=
if [[ $archive == *-windows-* ]]; then suffix=.exe; fi
binary=${2%.exe}$suffix
[[ -f $binary ]] || fail "$binary is missing: build it first"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

name=pulumi-resource-ssh$suffix
cp "$binary" "$work/$name"
chmod 755 "$work/$name"
cp "$ROOT/LICENSE" "$work"
mkdir -p "$3"
pack "$work" "$3/$archive" "$name" LICENSE
