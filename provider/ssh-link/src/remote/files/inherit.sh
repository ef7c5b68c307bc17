# shellcheck shell=sh
# Runs in a draft folder. Gives the draft of each file ../name the ACL and the extended attributes of that file.

inherit() {
    if ! cp -a --attributes-only --no-preserve=timestamps,links "$@" . 2>/dev/null; then
        for old; do inherit_by_copy "$old" "${old#.}" || return; done
    fi
    # `chmod` would follow a symlink that has taken the place of the old file since we looked.
    for old; do [ -f "${old#.}" ] && [ ! -L "${old#.}" ] || return; done
}

# The `cp -p` of the BSDs copies an ACL. That of BusyBox does not, so the host's own tools for that do, where it has any.
inherit_by_copy() {
    [ -r "$1" ] || return 0
    copy=./${PWD##*/}
    cp -Pp "$1" "$copy" 2>/dev/null
    [ -f "$copy" ] && [ ! -L "$copy" ] && chmod u+w "$copy" && cat "$2" >"$copy" && mv -f "$copy" "$2" || return
    if has getfacl; then getfacl -n "$1" | setfacl --set-file=- "$2"; fi 2>/dev/null
    if has getfattr; then
        getfattr -hd -m - -e hex "$1" | while IFS='=' read -r key value; do
            case $key in '' | '#'*) ;; *) setfattr -n "$key" -v "$value" "$2" ;; esac
        done
    fi 2>/dev/null
    :
}
