# shellcheck shell=sh

# Fails if the disk of the folder $1 is sure to have too little room for $2 KiB, and then prints that and what it has.
# Root, for whom $is_root is set, may also use the reserved blocks. $shrinks is set for content that can be compressed.
# shellcheck disable=SC2154 # The caller sets those two.
has_room() {
    folder=$1 needed=$2
    # shellcheck disable=SC2046 # The size, the used part, the free part and a percentage follow a name that may have spaces.
    set -- $(df -Pk "$folder" 2>/dev/null | { read -r _ && read -r line && printf %s "${line%%\% *}%"; })
    [ $# -ge 5 ] || return 0
    shift $(($# - 4))
    case $1$2$3 in 0* | *[!0-9]*) return 0 ;; esac
    if [ -n "$is_root" ]; then free=$(($1 - $2)); else free=$3; fi
    [ "$free" -lt "$needed" ] || return 0
    # Other file systems may compress what they store.
    [ -z "$shrinks" ] || case $(stat -f -c %T "$folder" 2>/dev/null) in ext* | xfs | tmpfs) ;; *) return 0 ;; esac
    printf '%s %s %s' "$needed" "$free" "$folder"
    return 1
}
