#!/usr/bin/env bash
# Usage: linter.sh actionlint|cargo-deny
# Offers conda-forge's build of a linter. An installed one will not do: actionlint knows a fixed list of runners, and the
# format of deny.toml changes.
# shellcheck source=tools/setup/common.sh
source "$(dirname "$0")/common.sh"
take_turn "$1"

declare -A versions=([actionlint]=1.7.12 [cargo-deny]=0.19.0)
from_conda "$1" "${versions[$1]}" "$1 ${versions[$1]}"
offer "$TOOLS/conda/$1/bin/$1"
