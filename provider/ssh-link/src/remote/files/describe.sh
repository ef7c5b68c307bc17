# shellcheck shell=sh
# Reading modes and owners.

# Prints an item with the mode, user id, group id and name of each. No name has `//`, so that ends one.
describe() {
    said=$(stat -Lc '%A %u %g %n//' / "$@")
    # Some systems have another `stat`, or none.
    [ -n "$said" ] || said=$(for name; do
        # shellcheck disable=SC2012 # The name is not taken from it.
        ls -Lldn "$name" | { read -r mode _ uid gid _ && printf '%s %s %s %s//\n' "$mode" "$uid" "$gid" "$name"; }
    done)
    printf 'r%s\n\000' "$said"
} 2>/dev/null

# Makes each folder, describes it and removes it. No other way shows on every system what a folder passes down.
probe() (
    # A cut link must not end this before the `rmdir`.
    fork
    trap '' HUP PIPE TERM
    umask 022
    for path; do
        is_real "${path%/*}" && continue
        [ $# = 1 ] || for each; do probe "$each"; done
        exit 0
    done
    mkdir "$@"; describe "$@"; rmdir "$@"
    :
) 2>/dev/null

is_real() { cd -P "${1:-/}" && [ "$PWD" = "${1:-/}" ]; }
