# shellcheck shell=sh disable=SC2154
# Commits staged files and activates them, or else goes back to the earlier release. Nothing here needs the link.
#
# These are defined before this: the journal's functions, those of log.sh, $log, and the functions `activate`, `deactivate`,
# which runs before the earlier files come back, and `reactivate`, which runs after.

is_stopped=
trap 'is_stopped=yes' TERM
trap : HUP PIPE

# Starts a part of the report, to which all that is printed until the next part belongs.
report() { printf '\001pulumi-ssh %s\n' "$*"; }

# $1 is the step with the staged files. It is empty if there are none.
release() {
    if [ -n "$1" ]; then
        commit "$log/$1" || return
    else
        (umask 077 && mkdir -p "$log" && true >>"$log/steps")
    fi
    [ -n "$is_stopped" ] || (activate)
    status=$?
    trap '' TERM
    if [ "$status" = 0 ] && [ -z "$is_stopped" ]; then
        [ -z "$1" ] || j_run_step "$log/$1" finish
        report released
    else
        trap : TERM
        report "${is_stopped:+stopped }failed $status"
        go_back
    fi
}

commit() {
    [ -e "$1/commit" ] || { report overtaken; return 1; }
    # What has happened since the files were staged counts as news for this shell.
    cat "$1/news" 2>/dev/null >>"$j_dir/shell.$j_self" || rm -f "$j_dir/shell.$j_self"
    said=$(j_run_step "$1" commit 2>&1) && return
    if [ $? = 13 ]; then report overtaken; else report uncommitted && put "$said"; fi
    if j_is_committed "$1"; then go_back; else j_discard_step "$1"; j_tidy_releases "$resource" "${log##*/}"; fi
    return 1
}

go_back() {
    report going-back
    said=$( (deactivate; undo && reactivate) 2>&1)
    status=$?
    # Only the end of all that we print is kept.
    put "$said" | tail -c 262144
    if [ "$status" = 0 ]; then rm -rf "$log" && report went-back; else report stuck "$status"; fi
}

# The newest step comes first. There are several if an operation has ended without a result.
undo() {
    steps=
    [ ! -e "$log/steps" ] || while read -r name; do steps="$name $steps"; done <"$log/steps"
    for name in $steps; do
        j_run_step "$log/$name" undo || { report not-undone; return 1; }
        rm -rf "${log:?}/$name"
    done
}
