# shellcheck shell=sh
# Getting what was written onto the disk. Some kinds of `sync` ignore their arguments and sync everything, and some refuse
# them. Nor can every file be opened, or every folder be synced.

# Only the disk's own complaint is a failure.
checked_sync() {
    said=$(sync "$@" 2>&1) || case $said in
    *'Input/output error'* | *'I/O error'* | *'No space left'* | *'uota exceeded'*) printf '%s\n' "$said" >&2; return 1 ;;
    *) sync ;;
    esac
}

# Once for each file system that has one of these folders.
sync_file_systems() {
    seen=
    for device in $(stat -c %d "$@" 2>/dev/null); do
        case $seen in *" $device "*) ;; *) checked_sync -f "$1" || return ;; esac
        seen="$seen $device "
        shift
    done
    [ $# = 0 ] || checked_sync -f "$@"
}
