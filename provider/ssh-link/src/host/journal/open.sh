# shellcheck shell=sh disable=SC2154,SC3067 # process.sh sets some variables, and every `sh` in use has -O.
# Opening the journal in a shell, and removing it when the last shell leaves it empty.

# Makes a place ready, or fails. No other user may own it or enter it.
j_enter() {
    j_place=$1 j_dir=$1/$2
    if [ ! -e "$j_place" ]; then
        # A home may lack .local/state. What we make of that goes with the journal.
        case $j_place in */.local/state/pulumi-ssh)
            j_made=
            if mkdir -m 700 "${j_place%/*/*}"; then j_made=2; fi
            if mkdir -m 700 "${j_place%/*}"; then j_made=${j_made:-1}; fi
            mkdir -m 700 "$j_place" && [ -n "$j_made" ] && true >"$j_place/made-$j_made"
            ;;
        esac
        mkdir -m 700 "$j_place" "$j_dir"
        j_is_ours "$j_place" || return
    else
        j_is_ours "$j_place" && chmod 700 "$j_place" || return
        [ -e "$j_dir" ] || mkdir -m 700 "$j_dir"
    fi
    j_is_ours "$j_dir" && true >"$j_dir/shell.$j_self"
} 2>/dev/null

j_is_ours() { [ -d "$1" ] && [ ! -L "$1" ] && [ -O "$1" ]; }

j_is_later() {
    j_is_ours "$1" || return
    for j_file in "$1"/v[2-9]* "$1"/v1[0-9]*; do [ ! -e "$j_file" ] || return 0; done
    return 1
}

# Takes the usual place and the one to fall back on. It forgets this shell's news, and prints the folder that is in use.
j_begin() {
    if [ -z "$j_dir" ] || [ ! -e "$j_dir/shell.$j_self" ] || ! true 2>/dev/null >"$j_dir/shell.$j_self"; then
        for j_place; do
            if j_is_later "$j_place"; then printf 'later %s\n' "$j_place" && return 1; fi
        done
        j_identify $$
        j_self=$j_process j_version=v1 j_umask=$(umask)
        # Several machines can share a home.
        case $1 in */.local/state/pulumi-ssh)
            j_line=
            read -r j_line 2>/dev/null </etc/machine-id
            j_version=v1${j_line:+-$j_line}
            ;;
        esac
        j_usual=$1/$j_version j_fallback=$2/v1
        trap j_close EXIT
        trap exit HUP PIPE TERM
        umask 077
        # Another shell may be removing the empty journal just now.
        j_enter "$1" "$j_version" || j_enter "$1" "$j_version" || j_enter "$1" "$j_version" ||
            j_enter "$2" v1 || j_enter "$2" v1 || { j_close; }
        umask "$j_umask"
    fi
    printf 'at %s\n' "$j_dir"
}

# The same without a word. Nobody could tell this shell any news so far, so it goes by the times of the folders. Its stderr
# dates from its last reply or before.
# shellcheck disable=SC3013 # Where -nt is missing, it only costs a round trip.
j_begin_unasked() {
    j_is_quiet=yes
    for j_file in "${1%/*/*/*}/" "${1%/*/*}" "${1%/*}" "$1" "$1"/v* "${2%/*}" "$2" "$2"/v*; do
        [ ! -e "$j_file" ] || [ /dev/fd/9 -nt "$j_file" ] || j_is_quiet=
    done 9>&2 2>/dev/null
    j_begin "$@" >/dev/null && [ -n "$j_dir" ] || return 0
    # An empty topic overlaps with every other.
    [ -n "$j_is_quiet" ] || echo 2>/dev/null >>"$j_dir/shell.$j_self" || rm -f "$j_dir/shell.$j_self"
}

j_close() {
    j_dir=
    for j_folder in "$j_usual" "$j_fallback"; do
        j_place=${j_folder%/*}
        j_is_ours "$j_place" || continue
        set --
        for j_file in "$j_folder"/shell.* "$j_folder"/lock.* "$j_folder"/draft.*; do
            if [ "${j_file##*.}" = "$j_self" ] || ! j_is_alive "${j_file##*.}"; then set -- "$@" "$j_file"; fi
        done
        rm -f "$@"
        rmdir "$j_folder" || [ ! -e "$j_folder" ] || continue
        for j_made in "$j_place"/made-[12]; do :; done
        if [ ! -e "$j_made" ]; then
            rmdir "$j_place"
        elif rm -f "$j_made" && rmdir "$j_place"; then
            rmdir "${j_place%/*}" && [ "${j_made##*-}" = 2 ] && rmdir "${j_place%/*/*}"
        else
            true >"$j_made"
        fi
    done
} 2>/dev/null
