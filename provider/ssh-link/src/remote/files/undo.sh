# shellcheck shell=sh disable=SC2154 # $kept is the folder in the journal for the old files of the current folder.
# Keeping what a change replaces, and putting it back.

# A hard link costs nothing, and a container that has the file mounted still has the very file that comes back.
keep() {
    mkdir -p "$kept" || return
    ln "$@" "$kept" 2>/dev/null && return
    true >"$step/copied"
    for name; do [ -e "$kept/$name" ] || cp -a "$name" "$kept" || return; done
    # The `cp` of BusyBox copies no ACL.
    if has getfacl && ! cp --attributes-only --version >/dev/null 2>&1; then
        for name; do getfacl -n "$name" | setfacl --set-file=- "$kept/$name"; done 2>/dev/null
    fi
    :
}

# Some kinds of `ln` would follow them.
keep_links() { mkdir -p "$kept" && cp -a "$@" "$kept"; }

keep_content() {
    mkdir -p "$kept" && true >"$step/copied" || return
    for name; do (umask 077 && cat "$name" >"$kept/$name") || return; done
}

# Copies need their content on the disk, and hard links only their folder.
sync_kept() {
    set -- "$step" "$step/functions" "$step/undo"
    for kept in "$step"/.pulumi-ssh-*; do [ ! -d "$kept" ] || set -- "$@" "$kept"; done
    if [ -e "$step/copied" ] || [ $# -gt 16 ]; then checked_sync -f "$step"; else checked_sync "$@"; fi
}

# Like `enter`, for a folder that may never have come.
is_in() { cd -P "$1" 2>/dev/null && [ "$PWD" = "$1" ]; }

# Each file comes back by a rename, from the draft folder $1.
# shellcheck disable=SC3013 # Every `sh` in use has -ef.
restore() {
    draft=$PWD/$1 folder=$PWD
    shift
    rm -rf "$draft" && (umask 077 && mkdir "$draft") && cd "$kept" || return
    for name; do
        shift
        if [ -L "$name" ]; then
            cp -a "$name" "$draft" && (cd "$draft" && move_links "$name") || return
        elif [ -L "$folder/$name" ] || ! [ "$name" -ef "$folder/$name" ]; then
            set -- "$@" "$name"
        fi
    done
    [ $# = 0 ] || { (kept=$draft && keep "$@") && cd "$draft" && checked_sync "$@" && mv -f "$@" ..; } || return
    cd "$folder" && rmdir "$draft"
}

# Takes a mode, an owner and a path.
restore_folder() { [ -d "$3" ] || { mkdir "$3" && { chown "$2" "$3" 2>/dev/null; chmod "$1" "$3"; }; }; }

# Runs the function $1 under the journal's lock, whatever has happened meanwhile.
regardless() {
    until true >"$j_dir/shell.$j_self"; j_alone 13 "$@"; status=$?; [ "$status" != 13 ] || [ ! -e "$j_dir/shell.$j_self" ]; do :; done
    return "$status"
}
