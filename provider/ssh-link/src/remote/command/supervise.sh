# shellcheck shell=sh disable=SC2064,SC2154
# Runs one command, in a session of its own, so that it outlives the login. These are defined before this: the functions
# `with_input`, `start` and `fork`, those of process.sh, $j_mark, and, if there is a journal, $j_output and the run's file on descriptor 8.
# With $j_is_a_release, the command is never killed, since it goes back when it is stopped.

# Only the command itself heeds a TERM, be it ours or its own `kill 0`. `start` lets these through again.
ignore() { trap '' TERM HUP PIPE; }
# ksh93 cannot stop ignoring what a parent has ignored, so there the command's ancestors catch them.
shield() { trap "${KSH_VERSION:+:}" TERM HUP PIPE; }
shield

record() { [ -z "$j_output" ] || echo "$1" >&8; } 2>/dev/null
tell() { printf '\001%s%s\n' "$j_mark" "$1" >&9; } 2>/dev/null

j_identify $$
record "supervisor=$j_process"

# A line on descriptor 3 asks us to end the command. The end of that input means only that the link is gone, and a
# command that is half done is better left to finish.
# shellcheck disable=SC2086 # These are lists.
(
    ignore
    read -r _ <&3 && is_asked=yes
    kill -USR1 $$
    [ -n "$is_asked" ] || exit
    record stopped
    j_find_victims $$ "${j_group:-0}"
    kill -TERM $j_to_term
    [ -z "$j_is_a_release" ] || exit
    sleep 5
    j_find_victims $$ "${j_group:-0}"
    kill -KILL $j_victims
) >/dev/null 2>&1 7<&- &
watcher=$!
trap 'watcher=' USR1
exec 3<&- 4>&1

# Keeps at least the last MiB of a stream, in files that are named by their offsets. `dd` stops after some reads, which lets
# us start a new file and remove an old one, and unlike `head` it holds nothing back.
store() {
    ignore
    trap '' XFSZ
    umask 077
    export LC_ALL=C
    offset=0 previous='' keeping='' file=$j_output.$1.0
    true >"$file"
    # A later run that takes this one's place removes the file.
    while [ -e "$file" ] && reads=$(fork; dd bs=65536 count=64 ${keeping:+"$keeping"} 2>&1 >>"$file"); do
        reads=${reads%% records in*} reads=${reads##*[!0-9+]}
        case $reads in [0-9]*+*[0-9]) ;; *) break ;; esac
        [ $((${reads%+*} + ${reads#*+})) = 64 ] || return 0
        # The `dd` of uutils empties the file if it has nothing to add. That of a small BusyBox may lack this option.
        [ -n "$keeping" ] || ! dd conv=notrunc </dev/null || keeping=conv=notrunc
        size=$(wc -c <"$file")
        [ $((size + 0)) -ge 1048576 ] || continue
        offset=$((offset + size))
        [ -z "$previous" ] || rm -f "$previous"
        previous=$file file=$j_output.$1.$offset
        true >"$file"
    done
    record incomplete
    exec cat
} >/dev/null 2>&1

run() {
    shield
    tell started
    with_input run_command
    status=$?
    # ksh93 counts signals from 256.
    [ $status -lt 256 ] || status=$((status % 128 + 128))
    echo $status >&6
    record "status=$status"
    tell exited
}

# shellcheck disable=SC2317 # `with_input` calls it.
run_command() { fork; start 2>&1 >&5 4>&- 5>&- 6>&- 7<&- 8>&- 9>&-; }
relay() { ignore; cat || cat >/dev/null; } 2>/dev/null

# The command gets pipes of its own. Their end shows that nothing of it can still print, which is when `ssh` returns. It
# never notices that the link or the disk has failed, since `relay` and `store` go on reading. If the link falls silent, a
# later login kills the `cat` that it holds up.
status=$(
    fork
    shield
    exec 6>&1
    if [ -n "$j_output" ] && true 2>/dev/null >/dev/fd/1; then
        {
            shield
            { shield; run | (fork; ignore; exec tee /dev/fd/2) 2>&9 | store stderr; } 9>&1 | relay >&2
        } 5>&1 | { ignore; tee /dev/fd/2 2>&9 | store stdout; } 9>&1 | relay >&4
    else
        record incomplete
        { shield; run 9>&1 | relay >&2; } 5>&1 | relay >&4
    fi
)
record finished

[ -n "$watcher" ] || exit 143
{
    kill -KILL "$watcher"
    wait "$watcher"
} 2>/dev/null
exit "${status:-143}"
