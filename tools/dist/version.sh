#!/usr/bin/env bash
# Prints the project's version.
# shellcheck source=tools/dist/common.sh
source "$(dirname "$0")/common.sh"
echo "$VERSION"
