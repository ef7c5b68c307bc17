# shellcheck shell=sh disable=SC2154 # Other files set some variables.
# The runs of commands. A resource has at most one: run.RESOURCE says how it stands, and output.RESOURCE.* has what it printed.

# Prints the lines of the run in the file $1 as one, and whether its process is alive, or of an earlier boot.
j_describe_run() {
    j_text='' j_runner=
    # A process that ends after this has written all its lines.
    j_read_run "$1" && j_is_alive "$j_runner" && j_text=alive
    case $j_runner in *-*-"${j_boot%%-*}") ;; *-*-*) j_text=rebooted ;; esac
    { while read -r j_line; do j_text="$j_text $j_line"; done <"$1"; } 2>/dev/null || return 0
    put "resource=${1##*.} $j_text$j_newline"
}

# Sets $j_attempt, $j_stack, $j_undoes and $j_runner.
j_read_run() {
    j_attempt='' j_stack='' j_undoes='' j_runner=''
    while read -r j_line; do
        case $j_line in
        attempt=*) j_attempt=${j_line#*=} ;;
        stack=*) j_stack=${j_line#*=} ;;
        undoes=*) j_undoes=${j_line#*=} ;;
        starter=* | supervisor=*) j_runner=${j_line#*=} ;;
        esac
    done <"$1"
} 2>/dev/null

j_is_attempt() { j_read_run "$j_dir/run.$1" && [ "$j_attempt" = "$2" ]; }

j_forget_run() { rm -f "$j_dir/output.$1".* "$j_dir/run.$1"; }

j_forget_finished_run() { case $(j_describe_run "$j_dir/run.$1") in *" status="*) j_forget_run "$1" ;; esac; }

# Keeps the runs of the stack $1 from being picked up, except for those of the resources that $2 lists. The run of a `delete`
# names no stack.
j_void_runs() {
    [ -n "$j_dir" ] || return 0
    for j_file in "$j_dir"/run.*; do
        case $2 in *"${j_file##*.}"*) continue ;; esac
        j_read_run "$j_file" || continue
        [ "$j_stack" = "$1" ] || continue
        if j_is_alive "$j_runner"; then echo stopped >>"$j_file"; else j_forget_run "${j_file##*.}"; fi
    done
    return 0
}

j_is_being_undone() {
    for j_file in "$j_dir"/run.*; do
        j_read_run "$j_file" && [ "$j_undoes" = "$1" ] && j_is_alive "$j_runner" && return
    done
    return 1
}

# Ends the programs that pass the output of the supervisor $1 to its own link. If that has fallen silent, they hold the
# command up. No other `cat` writes to where the supervisor does. That of BusyBox can be named `exe`.
# shellcheck disable=SC3013 # Every `sh` on Linux has -ef.
j_end_relays() {
    for j_file in /proc/[0-9]*; do
        [ "$j_file/fd/1" -ef "$1/fd/4" ] || [ "$j_file/fd/1" -ef "$1/fd/2" ] || continue
        read -r j_line <"$j_file/comm" && case $j_line in cat | exe) kill -KILL "${j_file##*/}" ;; esac
    done
} 2>/dev/null

# Prints the run of the resource $1, and each piece of its output from the offsets $3 and $4 on, after the mark $2.
# $5 is `first` for the first look at it.
j_follow() {
    j_announce "run/$1/"
    j_describe_run "$j_dir/run.$1"
    [ "$5" != first ] || ! j_is_alive "$j_runner" || j_end_relays "/proc/${j_runner%%-*}"
    for j_file in "$j_dir/output.$1.$j_attempt".*; do
        case $j_file in *.stdout.*) j_from=$3 ;; *.stderr.*) j_from=$4 ;; *) continue ;; esac
        j_start=${j_file##*.} j_file=${j_file%.*}
        case $j_start in '' | *[!0-9]*) continue ;; esac
        [ "$j_from" -gt "$j_start" ] || j_from=$j_start
        printf '\001%s%s %s\n' "$2" "${j_file##*.}" "$j_from"
        tail -c +$((j_from - j_start + 1)) "$j_file.$j_start" 2>/dev/null
    done
}

# Sends a TERM to the attempt $2 of the resource $1. A release then goes back, however long that takes.
j_interrupt_run() {
    j_is_attempt "$1" "$2" && j_is_alive "$j_runner" || return
    echo stopped >>"$j_dir/run.$1"
    # shellcheck disable=SC2034 # j_find_victims keeps these two from one call to the next.
    j_victims='' j_leader='' j_runners_group=$j_group
    j_find_victims "${j_runner%%-*}" "$j_runners_group"
    # shellcheck disable=SC2086 # It is a list.
    kill -TERM $j_to_term || :
} 2>/dev/null

# Ends that attempt as its supervisor would, had it been asked through its own link.
j_stop_run() {
    j_interrupt_run "$@" || return
    j_ticks=50
    while [ "$j_ticks" -gt 0 ] && j_is_alive "$j_runner"; do
        sleep 0.1 || { sleep 1 && j_ticks=$((j_ticks - 9)); }
        j_ticks=$((j_ticks - 1))
    done
    j_find_victims "${j_runner%%-*}" "$j_runners_group"
    # shellcheck disable=SC2086
    kill -KILL $j_victims
    j_forget_run "$1"
} 2>/dev/null
