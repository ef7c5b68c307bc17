#!/usr/bin/env bash
# Usage: busybox.sh openwrt|esxi
# Builds .tools/busybox/NAME/busybox, a static BusyBox with the options in tools/busybox/NAME.txt.
# shellcheck source=tools/setup/apt.sh
source "$(dirname "$0")/apt.sh"

# Debian 12's source package holds this release. Debian's patches are not applied.
SUITE=bookworm
VERSION=1.35.0
SHA256=faeeb244c35a348a334f4a59e44626ee870fb07b6884d68c10ae8bc19f83a694

NAME=${1:-}
LIST=$ROOT/tools/busybox/$NAME.txt
FOLDER=$TOOLS/busybox
ARCHIVE=$FOLDER/busybox_$VERSION.orig.tar.bz2
BUILD=$FOLDER/$NAME.build

fail() {
    say "$*"
    exit 1
}

have_archive() { sha256sum --check --status <<<"$SHA256  $ARCHIVE" 2>/dev/null; }

download_archive() {
    local mirror state=$FOLDER/apt
    refresh_debian_lists "BusyBox's source"
    mirror=$(debian_mirror)
    rm -rf "$state"
    mkdir -p "$state"/{lists/partial,cache/archives/partial,sources.list.d}
    echo "deb-src [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $SUITE main" >"$state/sources.list"
    local apt=("${APT[@]}" -o "Dir::State::Lists=$state/lists" -o "Dir::Cache=$state/cache"
        -o "Dir::Etc::SourceList=$state/sources.list" -o "Dir::Etc::SourceParts=$state/sources.list.d")
    apt-get "${apt[@]}" -qq update
    (cd "$state" && apt-get "${apt[@]}" -qq source --download-only busybox >/dev/null)
    mv -f "$state"/busybox_*.orig.tar.bz2 "$ARCHIVE"
    rm -r "$state"
    have_archive || fail "Debian's source of BusyBox is not release $VERSION with the checksum $SHA256."
}

# BusyBox's build must not inherit the variables or the jobs of a make that runs this script.
run_make() {
    MAKEFLAGS='' make "$@" >>make.log 2>&1 && return
    tail -n 30 make.log >&2
    fail "building BusyBox failed. The whole log is $BUILD/make.log."
}

[[ $# == 1 && -f $LIST ]] || fail "usage: busybox.sh openwrt|esxi"
for program in gcc make bzip2; do
    installed "$program" >/dev/null || lack "$program, which building BusyBox needs. Install build-essential."
done
have_archive || download_archive
take_turn "busybox-$NAME"

say "building BusyBox $VERSION with the options of $NAME"
rm -rf "$BUILD"
mkdir -p "$BUILD"
cd "$BUILD"
tar -xf "$ARCHIVE" --strip-components=1 --no-same-owner

# BUSYBOX gives `busybox --list`. USE_BB_PWD_GRP keeps a static glibc from crashing on an unknown user.
mapfile -t options < <(echo STATIC BUSYBOX USE_BB_PWD_GRP | sed 's/#.*//' - "$LIST" | grep -o '[^[:space:]]\+')
run_make allnoconfig
for option in "${options[@]}"; do echo "s/^# CONFIG_$option is not set\$/CONFIG_$option=y/"; done >enable.sed
# allnoconfig leaves the numbers and texts of disabled options blank. Empty answers give them their defaults.
sed -i -f enable.sed -e '/=0$/d' -e '/=""$/d' .config
run_make oldconfig < <(yes '')
for option in "${options[@]}"; do
    grep -qx "CONFIG_$option=y" .config || fail "$option from $LIST did not end up enabled."
done

run_make -j2 CONFIG_EXTRA_CFLAGS=-O1 busybox
mkdir -p "$FOLDER/$NAME"
mv -f busybox .config "$FOLDER/$NAME/"
rm -r "$BUILD"
