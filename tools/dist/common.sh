# shellcheck shell=bash
# Names shared by the packaging scripts. This file, plugin.sh, checksums.sh and version.sh
# also run in Git Bash and in macOS's bash 3.
set -euo pipefail

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
VERSION=$(sed -n '/^\[workspace\.package\]/,/^\[/s/^version = "\([^"]*\)".*/\1/p' "$ROOT/Cargo.toml")

fail() {
    echo "$(basename "$0"): $*" >&2
    exit 1
}

# plugin_archive TRIPLE|host: the file name that Pulumi looks for on that platform.
plugin_archive() {
    local target=$1 os arch
    if [[ $target == host ]]; then target=$(uname -m)-$(uname -s); fi
    case $target in
    *-linux-* | *-Linux) os=linux ;;
    *-apple-darwin | *-Darwin) os=darwin ;;
    *-windows-* | *-MINGW* | *-MSYS*) os=windows ;;
    *) fail "the target '$target' is not a Rust triple for Linux, macOS or Windows" ;;
    esac
    case $target in
    x86_64-*) arch=amd64 ;;
    aarch64-* | arm64-*) arch=arm64 ;;
    *) fail "the target '$target' is neither x86_64 nor aarch64" ;;
    esac
    echo "pulumi-resource-ssh-v$VERSION-$os-$arch.tar.gz"
}

# pack FOLDER ARCHIVE NAME...
pack() {
    # macOS's tar would add ._ files, and GNU's reads a drive letter in the archive's name as a host.
    (cd "$1" && COPYFILE_DISABLE=1 tar -czf - "${@:3}") >"$2"
}
