# shellcheck shell=bash
# Shared by the scripts that compile for other systems.
# shellcheck source=tools/setup/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/../setup/common.sh"

RUST_VERSION=1.96.0
RUST=$TOOLS/conda/cross-rust

# Adds conda-forge packages of Rust to one prefix, since a standard library works only with the compiler that built it.
need_rust() {
    local package conda verb=create missing=()
    for package in rust "$@"; do
        compgen -G "$RUST/conda-meta/$package-$RUST_VERSION-*.json" >/dev/null || missing+=("$package=$RUST_VERSION")
    done
    ((${#missing[@]})) || return 0
    conda=$(installed micromamba || installed mamba || installed conda) ||
        lack "micromamba, which brings Rust's libraries for Windows and macOS from conda-forge."
    if [[ -d $RUST/conda-meta ]]; then verb=install; fi
    say "installing ${missing[*]} from conda-forge"
    "$conda" "$verb" --quiet --yes --prefix "$RUST" --override-channels --channel conda-forge "${missing[@]}"
}

# cross_cargo TARGET_FOLDER ARGUMENT...
cross_cargo() {
    (cd "$ROOT" && PATH=$RUST/bin:$PATH CARGO_TARGET_DIR=$TOOLS/$1 CARGO_PROFILE_DEV_DEBUG=false \
        CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER=cc "$RUST/bin/cargo" "${@:2}")
}
