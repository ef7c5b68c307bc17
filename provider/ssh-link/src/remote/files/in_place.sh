# shellcheck shell=sh disable=SC2154
# Writing new content into an old file, so that it keeps every right and attribute that it has. These run in a draft
# folder, and the old files are in the folder $to.

# Prints the path of a file that cannot be opened, such as a program that is running.
can_overwrite() {
    for name; do
        # shellcheck disable=SC3067 # Every `sh` in use has -O.
        if [ -w "$to/$name" ]; then (: >>"$to/$name"); else [ -O "$to/$name" ]; fi ||
            { cd -P "$to" && printf %s "${PWD%/}/${name#./}"; return 1; }
    done
}

# A second copy of the new content shows that the disk has room for it, before any old content is gone.
reserve_room() { cat "$@" >>"./${PWD##*/}"; }

# That shows nothing for a file on another disk than its draft.
keep_old_content() {
    mkdir -p "./${PWD##*/}.old" || return
    for name; do [ ! -r "$to/$name" ] || cat "$to/$name" >"./${PWD##*/}.old/$name" || return; done
}

overwrite() {
    rm -f "./${PWD##*/}"
    for file; do
        [ ! -L "$to/$file" ] || return
        if [ -w "$to/$file" ]; then
            fill "$file"
        else
            chmod u+w "$to/$file" && fill "$file" && chmod u-w "$to/$file"
        fi || return
    done
}

fill() {
    cat "$1" >"$to/$1" && checked_sync "$to/$1" && return
    [ ! -f "./${PWD##*/}.old/$1" ] || cat "./${PWD##*/}.old/$1" >"$to/$1"
    return 1
}
