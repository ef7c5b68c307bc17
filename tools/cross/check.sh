#!/usr/bin/env bash
# Runs clippy on the Windows and macOS builds, tests included. Nothing is linked.
# shellcheck source=tools/cross/common.sh
source "$(dirname "$0")/common.sh"
take_turn cross

targets=(x86_64-pc-windows-msvc aarch64-apple-darwin)
need_rust "${targets[@]/#/rust-std-}"

# The C in ring, libdeflate and zstd needs each system's tools. Cargo skips the build script of a library that its configuration describes.
ring=$(sed -n '/^name = "ring"$/{n;s/^version = "\(.*\)"$/\1/p;}' "$ROOT/Cargo.lock")
options=()
for target in "${targets[@]}"; do
    options+=(--target "$target" --config "target.$target.ring_core_${ring//./_}_.rustc-link-lib=[]")
    options+=(--config "target.$target.libdeflate.rustc-link-lib=[]" --config "target.$target.zstd.rustc-link-lib=[]")
done

# Other crates' C is portable, and its objects are never used, so this machine's compiler will do.
export CRATE_CC_NO_DEFAULTS=1

cross_cargo cross-target clippy --locked --workspace --all-targets --keep-going "${options[@]}" -- -D warnings
