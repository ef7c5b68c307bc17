# shellcheck shell=sh disable=SC2034 # Other files use the variables.
# Telling whether a process still runs. Its number alone does not do, since the system gives that out again.

# Sets $j_process to a name that no other process has had or will have, and $j_group to the process group.
j_identify() {
    j_process=
    if [ -r /proc/self/stat ]; then
        read -r j_line <"/proc/$1/stat" || return
        # shellcheck disable=SC2086 # After the number come the state, the parent, the group, and 20th the time of the start.
        set -- "$1" ${j_line##*) }
        [ "$2" != Z ] || return
        [ -n "$j_boot" ] || read -r j_boot </proc/sys/kernel/random/boot_id
        j_process=$1-${21}-${j_boot%%-*} j_group=$4
    else
        kill -0 "$1" || return
        j_line=$(TZ=UTC LC_ALL=C ps -o lstart= -p "$1" | cksum)
        j_process=$1-${j_line%%[!0-9]*} j_group=$(($(ps -o pgid= -p "$1") + 0))
    fi
} 2>/dev/null

j_is_alive() { j_identify "${1%%-*}" && [ "$j_process" = "$1" ]; }

# Programs such as `timeout` leave the process group of session $1. On Linux, this finds them by their session.
j_find_strays() {
    j_strays='' j_session=$1
    for j_stat in /proc/[0-9]*/stat; do
        read -r j_line <"$j_stat" || continue
        # shellcheck disable=SC2086 # The state, the parent, the group, the session and more.
        set -- ${j_line##*) }
        if [ "$4" = "$j_session" ] && [ "$3" != "$j_session" ]; then j_strays="$j_strays ${j_line%% *}"; fi
    done
} 2>/dev/null
