# shellcheck shell=sh
# The steps of a change.

# Fails if a symlink has taken the place of a folder since we looked.
# shellcheck disable=SC2015
enter() { cd -P "$1" && [ "$PWD" = "$1" ] || { printf '%s\n' "$1 is no longer a real folder" >&2; exit 1; }; }

# While a shell fills a draft folder, that has a file of its own name which names the shell. This writes $1 to that file
# in the folders after it, and sets $is_swept if another user has marked one of them since.
# shellcheck disable=SC2034 # The caller uses it.
set_reader() {
    reader=$1
    shift
    for filled; do
        printf '%s\n' "$reader" >"$filled/${filled##*/}"
        [ ! -e "$filled/${filled##*/}.swept" ] || is_swept=yes
    done
    return 0
} 2>/dev/null

# The draft folder $1 has to stay unless this succeeds. Its shell may not have noticed a cut, and if the rest of the
# archive came late, `tar` would make the folder again, open to all.
# shellcheck disable=SC2154,SC3067 # The journal's functions set the variables, and every `sh` in use has -O.
stop_reader() (
    if [ -L "$1" ] || [ ! -f "$1/${1##*/}" ] || ! read -r reader <"$1/${1##*/}"; then exit 0; fi
    if [ "$reader" = "$j_self" ] || ! j_is_alive "$reader"; then exit 0; fi
    # Another user could name any process. Their shell gets no news from this user's journal, so a mark keeps it from committing.
    [ -O "$1" ] || { mkdir "$1/${1##*/}.swept"; exit 1; }
    if [ -r /proc/self/stat ]; then
        j_victims=
        j_find_descendants "${reader%%-*}"
    else
        # Without the time of its start, another process may have got its number.
        ps -o lstart= -p $$ >/dev/null || exit
        j_victims=-$j_group
    fi
    # shellcheck disable=SC2086 # It is a list of numbers.
    kill -KILL $j_victims || :
) 2>/dev/null

# Removes draft folders that another shell may still be filling.
drop_drafts() {
    for left; do [ ! -e "$left" ] || ! stop_reader "$left" || rm -rf "$left"; done
}

# Removes the drafts whose names start with $1 from the folders after it.
sweep() {
    prefix=$1
    shift
    for folder; do drop_drafts "$folder/$prefix"-*; done
}

# The same for only those of another user, which this user's journal does not know.
# shellcheck disable=SC3067 # Every `sh` in use has -O.
sweep_foreign() {
    prefix=$1
    shift
    for folder; do
        for left in "$folder/$prefix"-*; do [ -O "$left" ] || drop_drafts "$left"; done
    done
} 2>/dev/null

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
