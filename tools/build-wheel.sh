#!/usr/bin/env bash
# Usage: build-wheel.sh SOURCE FOLDER
# Builds a generated Python SDK's wheel into FOLDER, with the pinned setuptools.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)

# setuptools leaves its build folders among the sources.
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

cp -R "$1/." "$1/pulumi_ssh/README.md" "$root/LICENSE" "$work"
"$root/.tools/venv/bin/pip" wheel --quiet --disable-pip-version-check \
    --no-index --no-deps --no-build-isolation --wheel-dir "$2" "$work"
