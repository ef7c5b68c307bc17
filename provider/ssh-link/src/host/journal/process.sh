# shellcheck shell=sh disable=SC2034 # Other files use the variables.
# Telling whether a process still runs. Its number alone does not do, since the system gives that out again.

# Sets $j_process to a name that no other process has had or will have, and $j_group to the process group.
j_identify() {
    j_process=
    if [ -r /proc/self/stat ]; then
        read -r j_line <"/proc/$1/stat" || return
        # shellcheck disable=SC2086 # After the number come the state, the parent, the group, and 20th the time of the start.
        set -- "$1" ${j_line##*") "}
        [ "$2" != Z ] || return
        [ -n "$j_boot" ] || read -r j_boot </proc/sys/kernel/random/boot_id
        j_process=$1-${21}-${j_boot%%-*} j_group=$4
    else
        kill -0 "$1" || return
        j_line=$(TZ=UTC LC_ALL=C ps -o lstart= -p "$1" | cksum)
        j_process=$1-${j_line%%[!0-9]*} j_group=$(($(ps -o pgid= -p "$1" || echo "$1") + 0))
    fi
} 2>/dev/null

j_is_alive() { j_identify "${1%%-*}" && [ "$j_process" = "$1" ]; }

# Sets $j_to_term and $j_victims to the arguments with which `kill -TERM` and `kill -KILL` reach the command of the
# supervisor $1, whose process group is $2.
j_find_victims() {
    [ -n "$j_leader" ] || read -r j_leader <"/proc/$2/comm"
    # Without `setsid`, an older Dropbear and all that runs on its connection share one group.
    case $j_leader in dropbear*) j_find_descendants "$1"; return ;; esac
    # Programs such as `timeout` leave the group. On Linux, this finds them by their session.
    j_victims='' j_session=$1 j_own_group=$2
    for j_stat in /proc/[0-9]*/stat; do
        read -r j_line <"$j_stat" || continue
        # shellcheck disable=SC2086 # The state, the parent, the group, the session and more.
        set -- ${j_line##*") "}
        if [ "$4" = "$j_session" ] && [ "$3" != "$j_session" ]; then j_victims="$j_victims ${j_line%% *}"; fi
    done
    # The command's shell gets a TERM first, or the end of its child would let it go on. The caller may be in that group.
    j_to_term="-$j_own_group $j_victims" j_victims="$j_victims -$j_own_group"
} 2>/dev/null

# It adds to those of an earlier call, whose parents may have ended since. The caller itself is left out.
j_find_descendants() {
    read -r j_caller j_line </proc/self/stat
    j_victims=${j_victims:-$1} j_before=
    while [ "$j_victims" != "$j_before" ]; do
        j_before=$j_victims
        for j_stat in /proc/[0-9]*/stat; do
            read -r j_line <"$j_stat" || continue
            # shellcheck disable=SC2086 # The state, the parent and more.
            set -- "${j_line%% *}" ${j_line##*") "}
            case " $j_caller $j_victims " in *" $1 "*) continue ;; esac
            case " $j_victims " in *" $3 "*) j_victims="$j_victims $1" ;; esac
        done
    done
    j_to_term=$j_victims
}
