#!/usr/bin/env bash
# Usage: go-quick.sh MODULE build|vet ARGUMENT...
# Runs Go in MODULE (absolute, or relative to tools/) with one set of compiler flags,
# so that all modules share compiled packages.
# shellcheck source=tools/setup/common.sh
source "$(dirname "$0")/common.sh"

# Optimising the cloud SDKs takes minutes and gains nothing. The standard library, where the time goes, stays optimised.
flags=(-gcflags=all=-dwarf=false)
for packages in github.com/... cloud.google.com/... google.golang.org/api/...; do
    flags+=("-gcflags=$packages=-N -l -dwarf=false")
done
# This one fills a large table whenever a program starts.
flags+=(-gcflags=github.com/mattn/go-runewidth=-dwarf=false)

cd "$ROOT/tools"
cd "$1"
GOGC=400 exec "$BIN/go" "$2" -buildvcs=false "${flags[@]}" "${@:3}"
