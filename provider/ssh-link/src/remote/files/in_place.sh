# shellcheck shell=sh
# Writing new content into an old file, so that it keeps every right and attribute that it has.

# Runs in a draft folder. It prints the path of a file that cannot be opened, such as a program that is running.
can_overwrite() {
    for name; do
        # shellcheck disable=SC3067 # Every `sh` in use has -O.
        if [ -w "../$name" ]; then (: >>"../$name"); else [ -O "../$name" ]; fi ||
            { printf %s "${PWD%/*}/${name#./}"; return 1; }
    done
}

# A second copy of the new content shows that the disk has room for it, before any old content is gone.
reserve_room() { cat "$@" >>"./${PWD##*/}"; }

overwrite() {
    rm -f "./${PWD##*/}"
    for name; do
        [ ! -L "../$name" ] || return
        if [ -w "../$name" ]; then
            cat "$name" >"../$name"
        else
            chmod u+w "../$name" && cat "$name" >"../$name" && chmod u-w "../$name"
        fi || return
    done
}
