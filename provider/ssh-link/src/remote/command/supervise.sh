# shellcheck shell=sh
# Runs one command, in a session of its own. The functions `input` and `start` are defined before this.

# Programs such as `timeout` leave our process group. On Linux, we find them by their session.
signal() {
    for stat in /proc/[0-9]*/stat; do
        read -r line <"$stat" || continue
        # shellcheck disable=SC2086 # The state, the parent, the group, the session and more.
        set -- "$1" ${line##*) }
        if [ "$5" = $$ ] && [ "$4" != $$ ]; then kill "-$1" "${line%% *}"; fi
    done
    kill "-$1" 0
}

# A line on descriptor 3 asks us to end the command. The end of that input means only that the link is gone, and a
# command that is half done is better left to finish.
(
    trap '' TERM
    read -r _ <&3 && is_asked=yes
    kill -USR1 $$
    [ -n "$is_asked" ] || exit
    signal TERM
    sleep 5
    signal KILL
) >/dev/null 2>&1 &
watcher=$!
trap 'watcher=' USR1
exec 3<&- 4>&1

# The command gets pipes of its own. Their end shows that nothing of it can still print, which is when `ssh` returns.
relay() {
    trap '' TERM
    cat || cat >/dev/null
}

# Each of our subshells outlasts a TERM, so that a command that tidies up with `kill 0` still has its own status.
trap : TERM
status=$(
    trap : TERM
    exec 6>&1
    {
        trap : TERM
        {
            trap : TERM
            input | start 2>&1 >&5 4>&- 5>&- 6>&-
            echo $? >&6
        } | relay >&2
    } 5>&1 | relay >&4
)

[ -n "$watcher" ] || exit 143
{
    kill -KILL "$watcher"
    wait "$watcher"
} 2>/dev/null
exit "${status:-143}"
