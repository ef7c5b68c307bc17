#!/usr/bin/env bash
# Offers conda-forge's actionlint. It knows a fixed list of runners, so an older one will not do.
# shellcheck source=tools/setup/common.sh
source "$(dirname "$0")/../setup/common.sh"
take_turn actionlint

from_conda actionlint 1.7.12 "actionlint 1.7.12"
offer "$TOOLS/conda/actionlint/bin/actionlint"
