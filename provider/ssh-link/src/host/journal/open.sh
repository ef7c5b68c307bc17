# shellcheck shell=sh disable=SC2154,SC3067 # process.sh sets some variables, and every `sh` in use has -O and -k.
# Opening the journal in a shell, and removing it when the last shell leaves it empty.

# Makes a place ready, or fails. No other user may own it or enter it.
j_enter() {
    j_place=$1 j_dir=$1/$2
    if [ ! -e "$j_place" ]; then
        # A home may lack .local/state. The sticky bit, which the owner never notices, marks what goes with the journal.
        case $j_place in */.local/state/pulumi-ssh)
            for j_folder in "${j_place%/*/*}" "${j_place%/*}"; do
                [ -e "$j_folder" ] || (umask "$j_umask" && mkdir "$j_folder" && chmod +t "$j_folder")
            done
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

# Other shells may be removing the empty journal just now.
j_enter_with_retries() {
    for j_line in 1 2 3 4 5 6; do
        j_enter "$@" && return
    done
    return 1
}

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
        j_enter_with_retries "$1" "$j_version" || j_enter_with_retries "$2" v1 || j_close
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
        j_is_ours "${j_folder%/*}" || continue
        set --
        for j_file in "$j_folder"/shell.* "$j_folder"/lock.* "$j_folder"/draft.*; do
            if [ "${j_file##*.}" = "$j_self" ] || ! j_is_alive "${j_file##*.}"; then set -- "$@" "$j_file"; fi
        done
        rm -f "$@"
        rmdir "$j_folder" "${j_folder%/*}"
    done
    case $j_usual in */.local/state/pulumi-ssh/*)
        for j_folder in "${j_usual%/*/*}" "${j_usual%/*/*/*}"; do [ ! -k "$j_folder" ] || rmdir "$j_folder"; done
        ;;
    esac
} 2>/dev/null
