#!/usr/bin/env bash
# Usage: generate-sdk.sh write|check LANGUAGE...
# Generates each SDK from schema.json, and then replaces sdk/LANGUAGE or fails if that differs.
set -euo pipefail
cd "$(dirname "$0")/.."

mode=${1:-}
if [[ $mode != write && $mode != check ]]; then
    echo "usage: $0 write|check LANGUAGE..." >&2
    exit 2
fi

fresh=$(mktemp -d)
trap 'rm -rf "$fresh"' EXIT

for language in "${@:2}"; do
    .tools/bin/gensdk "$language" schema.json docs/logo.png "$fresh/$language"
    if [[ $mode == write ]]; then
        mkdir -p sdk
        rm -rf "sdk/$language"
        mv "$fresh/$language" sdk/
    elif ! diff -ru --exclude node_modules --exclude __pycache__ --exclude bin --exclude obj --exclude target "sdk/$language" "$fresh/$language"; then
        echo "sdk/$language is stale: run 'make generate'" >&2
        exit 1
    fi
done
