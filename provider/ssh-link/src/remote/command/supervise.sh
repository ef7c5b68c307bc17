# shellcheck shell=sh
# Runs one command, in a process group of its own. The functions `input` and `start` are defined before this.

# A line on descriptor 3 asks us to end the command. The end of that input means only that the link is gone, and a
# command that is half done is better left to finish.
(
    trap '' TERM
    if read -r _ <&3; then
        kill -TERM 0
        sleep 5
        kill -KILL 0
    else
        kill -USR1 $$
    fi
) >/dev/null 2>&1 &
watcher=$!
trap 'watcher=' TERM USR1
exec 3<&- 4>&1

# The command gets pipes of its own. Their end shows that nothing of it can still print, which is when `ssh` returns.
relay() {
    trap '' TERM
    cat || cat >/dev/null
}
status=$({ { {
    input | start 2>&1 >&5 4>&- 5>&- 6>&-
    echo $? >&6
} | relay >&2; } 5>&1 | relay >&4; } 6>&1)

[ -n "$watcher" ] || exit 143
{
    kill -KILL "$watcher"
    wait "$watcher"
} 2>/dev/null
exit "${status:-143}"
