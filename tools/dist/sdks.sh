#!/usr/bin/env bash
# Usage: sdks.sh PLUGIN FOLDER
# Packs the Node.js, Python and Go SDKs into FOLDER. They are generated from the plugin's own schema, because a
# release's plugin knows the repository's address and the committed sdk/ does not.
# shellcheck source=tools/dist/common.sh
source "$(dirname "$0")/common.sh"
[[ $# == 2 ]] || fail "usage: sdks.sh PLUGIN FOLDER"
PATH=$ROOT/.tools/bin:$PATH

mkdir -p "$2"
folder=$(cd "$2" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

"$1" schema >"$work/schema.json"
cd "$work"
built=$(node --print 'require("./schema.json").version')
[[ $built == "$VERSION" ]] || fail "$1 is version $built, but Cargo.toml says $VERSION: build it again"

generate() { gensdk "$1" schema.json "$ROOT/docs/logo.png" "$2"; }

generate nodejs nodejs
"$ROOT/tools/compile-node-sdk.sh" nodejs npm
cp "$ROOT/LICENSE" npm
(cd npm && npm pack --silent --no-update-notifier --pack-destination "$folder" >/dev/null)

generate python python
"$ROOT/tools/build-wheel.sh" python "$folder"

generate go pulumi-ssh-go
cp "$ROOT/LICENSE" pulumi-ssh-go
pack . "$folder/pulumi-ssh-go-$VERSION.tar.gz" pulumi-ssh-go
