#!/usr/bin/env bash
# Usage: checksums.sh FOLDER
# Lists the SHA-256 of each archive in FOLDER, in a file for `sha256sum --check`.
# shellcheck source=tools/dist/common.sh
source "$(dirname "$0")/common.sh"
[[ $# == 1 ]] || fail "usage: checksums.sh FOLDER"

cd "$1"
shopt -s nullglob
archives=(*.tar.gz *.tgz *.whl)
[[ ${#archives[@]} != 0 ]] || fail "$1 holds no archives"

sum=(sha256sum)
command -v sha256sum >/dev/null || sum=(shasum -a 256)
"${sum[@]}" "${archives[@]}" >"pulumi-ssh_${VERSION}_checksums.txt"
