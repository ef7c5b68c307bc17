#!/usr/bin/env bash
# Usage: compile-node-sdk.sh SOURCE DESTINATION
# Compiles a generated Node.js SDK into a package folder, which it replaces.
set -euo pipefail
node=$(cd "$(dirname "$0")/.." && pwd)/.tools/node

# Below .tools/node, the compiler finds the pinned @pulumi/pulumi.
work=$(mktemp -d "$node/sdk.XXXXXX")
trap 'rm -rf "$work"' EXIT

cp -R "$1/." "$work"
"$node/node_modules/.bin/tsc" --project "$work" --outDir "$work/bin" --declarationMap false --sourceMap false
cp "$work/package.json" "$work/README.md" "$work/bin/"

rm -rf "$2"
mv "$work/bin" "$2"
