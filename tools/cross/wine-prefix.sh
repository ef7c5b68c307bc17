#!/usr/bin/env bash
# Offers the unpacked Wine as `wine` and `wineserver`, with a Windows folder of their own in .tools/wine/prefix.
# shellcheck source=tools/setup/common.sh
source "$(dirname "$0")/../setup/common.sh"

TREE=$TOOLS/wine/root
PREFIX=$TOOLS/wine/prefix
libraries=$TREE/usr/lib/x86_64-linux-gnu

# Debian's install script makes this copy. Wine loads from there only what has its mark after the DOS header.
zlib=$libraries/wine/x86_64-windows/zlib1.dll
cp "$TREE/usr/x86_64-w64-mingw32/lib/zlib1.dll" "$zlib"
printf 'Wine builtin DLL' | dd of="$zlib" bs=32 seek=2 conv=notrunc,sync status=none
# This script starts the server by its installed path.
ln -sfn wineserver64 "$TREE/usr/lib/wine/wineserver"

# The overrides keep Wine from offering downloads and from writing desktop menus.
settings="export WINEPREFIX=\"$PREFIX\" WINEDEBUG=\"\${WINEDEBUG:--all}\" LD_LIBRARY_PATH=\"$libraries\" LC_ALL=C.UTF-8 USER=tester"
settings+=" WINEDLLOVERRIDES='mscoree,mshtml,winemenubuilder.exe='"
wrap wine "$settings" "exec \"$TREE/usr/lib/wine/wine64\" \"\$@\""
wrap wineserver "$settings" "exec \"$TREE/usr/lib/wine/wineserver64\" \"\$@\""

rm -rf "$PREFIX"
mkdir -p "$PREFIX"
HOME=$PREFIX "$BIN/wine" wineboot --init
"$BIN/wineserver" --wait

prng=$PREFIX/drive_c/windows/system32/bcryptprimitives.dll
[[ -e $prng ]] || "$TREE/usr/bin/x86_64-w64-mingw32-gcc-win32" -shared -o "$prng" "$ROOT/tools/cross/process-prng.c"
