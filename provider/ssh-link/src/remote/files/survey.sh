# shellcheck shell=sh
# Looking at what the host has. Every item that these print ends with a NUL.

# One letter for each name. A folder that this user cannot enter is an x.
kinds() {
    letters=
    for name; do
        if [ -L "$name" ]; then letters=${letters}l
        elif [ -f "$name" ]; then letters=${letters}f
        elif [ ! -e "$name" ]; then letters=${letters}-
        elif [ ! -d "$name" ]; then letters=${letters}o
        elif [ -x "$name" ]; then letters=${letters}d
        else letters=${letters}x
        fi
    done
    printf 'k%s\000' "$letters"
}

# Saves describing thousands of files that all have the mode which we expect.
describe_unless() {
    mode=$1
    shift
    [ -z "$(find "$@" -prune ! -type l ! -perm "$mode" 2>/dev/null)" ] || describe "$@"
}

# `find` takes a name as well as a number.
other_owner() {
    printf 'o\000'
    find "$@" -prune ! -user "${owner:?}" -print0 2>/dev/null
    printf 'g\000'
    [ -z "$group" ] || find "$@" -prune ! -group "$group" -print0 2>/dev/null
}

# The `cp` of BusyBox copies no ACL. That of GNU and those of the BSDs do.
copies_acls() {
    command -v getfacl || cp --attributes-only --version || [ "$(uname)" != Linux ]
} >/dev/null 2>&1

choose_sum() {
    for sum in sha256sum 'sha256 -r' 'shasum -a 256' 'openssl dgst -sha256 -r'; do
        command -v "${sum%% *}" >/dev/null && return
    done
    return 1
}

# Prints lines of a sum and a name. Only regular files are opened, since a pipe would block.
sums() {
    printf s
    # shellcheck disable=SC2086 # $sum is a command with its options.
    find "$@" -prune -type f -print0 2>/dev/null | xargs -0 $sum 2>/dev/null
    printf '\000'
}

# For a name that those lines would garble.
single_sums() {
    for name; do
        printf 'S%s\000' "$name"
        [ -L "$name" ] || [ ! -f "$name" ] || $sum <"$name"
        printf '\000'
    done 2>/dev/null
}

targets() {
    for name; do
        printf 't%s\000' "$name"
        [ ! -L "$name" ] || readlink "$name"
        printf '\000'
    done
}
