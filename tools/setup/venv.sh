#!/usr/bin/env bash
# Makes .tools/venv from tools/requirements.txt.
# shellcheck source=tools/setup/common.sh
source "$(dirname "$0")/common.sh"
take_turn venv

if [[ ! -x $TOOLS/venv/bin/pip ]]; then
    if ! { python=$(installed python3) && at_least 3.11 "$("$python" --version)" && "$python" -c 'import ensurepip' 2>/dev/null; }; then
        from_conda python 3.11 "Python 3.11 or later with venv (Debian: python3-venv)"
        python=$TOOLS/conda/python/bin/python3
    fi
    "$python" -m venv "$TOOLS/venv"
fi
"$TOOLS/venv/bin/pip" install --quiet --disable-pip-version-check --requirement "$ROOT/tools/requirements.txt"
