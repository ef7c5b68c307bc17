# shellcheck shell=bash
# Shared by the set-up scripts, which put everything under .tools/.
set -euo pipefail

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
TOOLS=$ROOT/.tools
BIN=$TOOLS/bin
mkdir -p "$BIN"

say() { echo "tools: $*" >&2; }

lack() {
    say "this machine lacks $*"
    exit 1
}

# Prints the machine's own copy of a program, never ours.
installed() {
    local folder folders
    IFS=: read -ra folders <<<"$PATH:/usr/local/sbin:/usr/sbin:/sbin:${CARGO_HOME:-$HOME/.cargo}/bin:/usr/local/go/bin"
    for folder in "${folders[@]}"; do
        if [[ $folder == /* && $folder != "$TOOLS"/* && -f $folder/$1 && -x $folder/$1 ]]; then
            echo "$folder/$1"
            return
        fi
    done
    return 1
}

# at_least MINIMUM TEXT: is the first version number in TEXT new enough?
at_least() {
    [[ $2 =~ [0-9]+(\.[0-9]+)+ ]] && printf '%s\n' "$1" "${BASH_REMATCH[0]}" | sort -C -V
}

# offer PATH [NAME]
offer() { ln -sfn "$1" "$BIN/${2:-$(basename "$1")}"; }

# wrap NAME LINE...: offers a shell script, for a program that needs more than a link.
wrap() {
    local script=$BIN/$1
    shift
    printf '%s\n' '#!/bin/sh' "$@" >"$script.new"
    chmod 755 "$script.new"
    mv -f "$script.new" "$script"
}

# from_conda PACKAGE VERSION WHAT [NAME]: installs into .tools/conda/NAME, or says that WHAT is lacking. NAME defaults to PACKAGE.
from_conda() {
    local prefix=$TOOLS/conda/${4:-$1} conda
    compgen -G "$prefix/conda-meta/$1-$2*.json" >/dev/null && return
    conda=$(installed micromamba || installed mamba || installed conda) ||
        lack "$3. Install it, or install micromamba so that it can come from conda-forge."
    say "installing $1 $2 from conda-forge"
    rm -rf "$prefix"
    "$conda" create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$1=$2"
}

# Two runs of make in one checkout take turns at each step.
take_turn() {
    installed flock >/dev/null || return 0
    exec 9>"$TOOLS/$1.lock"
    flock 9
}

end_turn() { exec 9>&-; }
