#!/usr/bin/env bash
# Compiles sdk/nodejs into .tools/node/node_modules/pulumi-ssh. It is a copy rather than a link,
# so that it finds the same @pulumi/pulumi as the programs that use it.
set -euo pipefail
cd "$(dirname "$0")/.."

node=.tools/node
work=$(mktemp -d "$node/sdk.XXXXXX")
trap 'rm -rf "$work"' EXIT

cp -R sdk/nodejs/. "$work"
"$node/node_modules/.bin/tsc" --project "$work" --outDir "$work/bin"
# The generator may leave a placeholder for the version, which the SDK uses to ask for its plugin.
version=$(.tools/bin/node --print 'require("./schema.json").version')
sed "s/\${VERSION}/$version/" "$work/package.json" >"$work/bin/package.json"

rm -rf "$node/node_modules/pulumi-ssh"
mv "$work/bin" "$node/node_modules/pulumi-ssh"
