# shellcheck shell=sh disable=SC2154 # open.sh sets the variables.
# Keeping a request from acting on what is no longer so, however long the network has held it back.
#
# Each shell has a file to which the others add a topic for what they change. Two topics overlap if one starts with the other.
# Staged files have such a file too, since another shell commits them. $step is their folder while a shell works on them.

j_announce() {
    for j_file in "$j_dir"/shell.* "$j_dir"/release.*/step.*/news; do
        if [ "$j_file" = "$j_dir/shell.$j_self" ] || [ "$j_file" = "$step/news" ] || [ ! -e "$j_file" ]; then continue; fi
        # On a full disk, a missing file says as much.
        for j_topic; do echo "$j_topic"; done >>"$j_file" || rm -f "$j_file"
    done
} 2>/dev/null

j_has_news() {
    [ -e "$j_dir/shell.$j_self" ] || return 0
    while read -r j_line; do
        for j_topic; do
            case $j_topic in "$j_line"*) return 0 ;; esac
            case $j_line in "$j_topic"*) return 0 ;; esac
        done
    done <"$j_dir/shell.$j_self"
    return 1
}

# Raises this shell's flag for the lock $1, and fails if a living shell has raised one too. Of two that wait, the one whose
# flag sorts first leaves it up. No flag is ever broken, so the death of a holder starts no race. $2 is a part of the flag's name.
j_try_lock() {
    j_flag=$j_dir/lock.$1.$2.$j_self j_is_first=
    true >"$j_flag" || return 0
    for j_file in "$j_dir/lock.$1".*; do
        if [ "$j_file" = "$j_flag" ]; then
            j_is_first=yes
        elif j_is_alive "${j_file##*.}"; then
            [ -n "$j_is_first" ] || rm -f "$j_flag"
            return 1
        fi
    done
    return 0
} 2>/dev/null

j_unlock() { rm -f "$j_dir/lock.$1".*".$j_self"; }

# Runs the function $2 with no other such step beside it, unless there is news of the topics after that. Then the status is $1.
j_alone() {
    [ -n "$j_dir" ] || { ("$2"); return; }
    j_status=$1 j_step=$2
    shift 2
    until j_try_lock files any; do sleep 0.05 2>/dev/null || sleep 1; done
    if ! j_has_news "$@"; then
        ("$j_step")
        j_status=$?
        j_announce "$@"
    fi
    j_unlock files
    return "$j_status"
}
