#!/usr/bin/env bash
# Links the plugin for Windows with MinGW, as .tools/wine/pulumi-resource-ssh.exe. It is for the tests, not for release.
# shellcheck source=tools/cross/common.sh
source "$(dirname "$0")/common.sh"
take_turn wine

TARGET=x86_64-pc-windows-gnu
WINE=$TOOLS/wine
PATH=$WINE/root/usr/bin:$PATH
GCC=x86_64-w64-mingw32-gcc-win32

# conda-forge has no standard library for this target, so cargo builds one. That is an unstable feature.
need_rust rust-src
export RUSTC_BOOTSTRAP=1

# Cargo leaves out the two objects that begin and end every program.
mkdir -p "$WINE/startup"
for object in rsbegin rsend; do
    [[ -f $WINE/startup/$object.o ]] || "$RUST/bin/rustc" --target "$TARGET" --emit obj -o "$WINE/startup/$object.o" \
        "$RUST/lib/rustlib/src/rust/library/rtstartup/$object.rs"
done

export CC_x86_64_pc_windows_gnu=$GCC AR_x86_64_pc_windows_gnu=x86_64-w64-mingw32-ar
export CARGO_TARGET_X86_64_PC_WINDOWS_GNU_LINKER=$GCC
# The stack is as small as the one that Microsoft's linker gives a release.
cross_cargo wine/target rustc --locked -Zbuild-std --target "$TARGET" --bin pulumi-resource-ssh --package pulumi-resource-ssh \
    -- -L "$WINE/startup" -C link-arg=-Wl,--stack,1048576
ln -f "$WINE/target/$TARGET/debug/pulumi-resource-ssh.exe" "$WINE/"
