# shellcheck shell=sh
# Runs one command, in a session of its own. The functions `input` and `start` are defined before this.

# Only the command itself heeds a TERM, be it ours or its own `kill 0`. `start` lets it through again.
trap '' TERM

# Programs such as `timeout` leave our process group. On Linux, we find them by their session.
find_strays() {
    strays=
    for stat in /proc/[0-9]*/stat; do
        read -r line <"$stat" || continue
        # shellcheck disable=SC2086 # The state, the parent, the group, the session and more.
        set -- ${line##*) }
        if [ "$4" = $$ ] && [ "$3" != $$ ]; then strays="$strays ${line%% *}"; fi
    done
}

# A line on descriptor 3 asks us to end the command. The end of that input means only that the link is gone, and a
# command that is half done is better left to finish.
# shellcheck disable=SC2086 # $strays is a list.
(
    read -r _ <&3 && is_asked=yes
    kill -USR1 $$
    [ -n "$is_asked" ] || exit
    find_strays
    # The command's shell comes first, or the end of a stray would let it go on to its next statement.
    kill -TERM 0 $strays
    sleep 5
    find_strays
    kill -KILL $strays 0
) >/dev/null 2>&1 &
watcher=$!
trap 'watcher=' USR1
exec 3<&- 4>&1

# The command gets pipes of its own. Their end shows that nothing of it can still print, which is when `ssh` returns.
relay() { cat || cat >/dev/null; }
status=$(
    exec 6>&1
    { {
        input | start 2>&1 >&5 4>&- 5>&- 6>&-
        echo $? >&6
    } | relay >&2; } 5>&1 | relay >&4
)

[ -n "$watcher" ] || exit 143
{
    kill -KILL "$watcher"
    wait "$watcher"
} 2>/dev/null
exit "${status:-143}"
