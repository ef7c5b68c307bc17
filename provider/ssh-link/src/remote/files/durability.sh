# shellcheck shell=sh
# Getting what was written onto the disk. Some kinds of `sync` ignore their arguments and sync everything, and some refuse them.

checked_sync() {
    said=$(sync "$@" 2>&1) && return
    ! sync / 2>/dev/null && sync && return
    printf '%s\n' "$said" >&2
    return 1
}

sync_files() {
    for name; do [ -r "$name" ] || { sync; return; }; done
    checked_sync "$@"
}

# Once for each file system that has one of these folders.
sync_file_systems() {
    seen=
    for device in $(stat -c %d "$@" 2>/dev/null); do
        case $seen in *" $device "*) ;; *) checked_sync -f "$1" || return ;; esac
        seen="$seen $device "
        shift
    done
    [ $# = 0 ] || sync
}

# Not every file system can sync a folder.
leniently() { "$@" 2>/dev/null || sync; }
