# shellcheck shell=sh
# The steps of a change.

# Fails if a symlink has taken the place of a folder since we looked.
# shellcheck disable=SC2015
enter() { cd -P "$1" && [ "$PWD" = "$1" ] || { printf '%s\n' "$1 is no longer a real folder" >&2; exit 1; }; }

# Removes the drafts whose names start with $1 from the folders after it.
sweep() {
    prefix=$1
    shift
    for folder; do
        for left in "$folder/$prefix"-*; do [ ! -e "$left" ] || rm -rf "$left"; done
    done
}

# A default ACL overrides the umask. `chmod` can clear a folder's setgid bit, so it runs only where it is needed.
close() {
    if has find; then find "$@" -prune \( -perm -010 -o -perm -001 \) -exec chmod go-rwx {} \;; else chmod go-rwx "$@"; fi
}

# `-m` gives the files the host's time. A small BusyBox lacks it, and then prints its usage before it has read anything.
unpack() {
    umask 0
    # Only GNU `tar` reads this. By default it would read and write 10 kB at a time.
    export TAR_OPTIONS=--blocking-factor=128
    said=$(tar -xmof - 2>&1) && return
    case $said in tar:*option*BusyBox*Usage:*) tar -xof -; return ;; esac
    printf '%s\n' "$said" >&2
    return 1
}

# The `mv` of uutils 0.0.30 moves no dangling symlink into a folder, though it renames one.
move_links() {
    mv -f "$@" .. 2>/dev/null || for name; do [ ! -L "$name" ] || mv -fT "$name" "../$name" || return; done
}
