#!/usr/bin/env bash
# Usage: go-with-sdk.sh MODULE build|vet ARGUMENT...
# Runs Go in the folder MODULE, with sdk/go and with the library versions and compiler flags of
# the Pulumi CLI. Pulumi's SDK then comes from Go's cache instead of taking minutes to compile.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd -P)
module=$(cd "$1" && pwd -P)

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

export GOWORK=$work/go.work
"$root/.tools/bin/go" work init "$root/tools/pulumi" "$root/sdk/go"
"$root/.tools/bin/go" work use "$module"
"$root/tools/setup/go-quick.sh" "$module" "${@:2}"
