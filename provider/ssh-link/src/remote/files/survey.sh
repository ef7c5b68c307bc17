# shellcheck shell=sh disable=SC2154 # The journal sets $j_dir, and sums.sh $sum.
# Looking at what the host has. Every item that these print ends with a NUL.

# One letter for each name. A folder that this user cannot enter is an x. A capital is for what this user cannot write to.
kinds() {
    letters=
    for name; do
        if [ -L "$name" ]; then letters=${letters}l
        elif [ -f "$name" ]; then if [ -w "$name" ]; then letters=${letters}f; else letters=${letters}F; fi
        elif [ ! -e "$name" ]; then letters=${letters}-
        elif [ ! -d "$name" ]; then letters=${letters}o
        elif [ -x "$name" ]; then if [ -w "$name" ]; then letters=${letters}d; else letters=${letters}D; fi
        else letters=${letters}x
        fi
    done
    printf 'k%s\000' "$letters"
}

# Saves describing thousands of files that all have the mode which we expect.
describe_unless() {
    mode=$1
    shift
    if ! has find || [ -n "$(find "$@" -prune ! -type l ! -perm "$mode" 2>/dev/null)" ]; then describe "$@"; fi
}

other_owner() {
    printf 'o\000'
    without -user '%u %U' "${owner:?}" "$@"
    printf 'g\000'
    [ -z "$group" ] || without -group '%g %G' "$group" "$@"
}

# Prints the names whose user or group is not $3, which is a name or a number. A minimal host has `stat` and no `find`.
without() {
    test=$1 format=$2 wanted=$3
    shift 3
    if has find; then find "$@" -prune ! "$test" "$wanted" -print0; return; fi
    for name; do
        case " $(stat -c "$format" "$name") " in '  ' | *" $wanted "*) ;; *) printf '%s\000' "$name" ;; esac
    done
} 2>/dev/null

# Prints the lines of the mounts that these arguments of `grep` match, and where the journal is.
mounts() {
    printf m
    grep -F "$@" /proc/self/mountinfo
    printf '\000'
    [ -z "$j_dir" ] || (cd -P "$j_dir" && printf 'j%s\000' "$PWD")
} 2>/dev/null

# The `cp` of BusyBox copies no ACL. That of GNU and those of the BSDs do.
copies_acls() {
    has getfacl || cp --attributes-only --version || [ "$(uname)" != Linux ]
} >/dev/null 2>&1

# Prints lines of a sum and a name. Only regular files are opened, since a pipe would block.
sums() {
    if ! has find || ! has xargs; then single_sums "$@"; return; fi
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
