# shellcheck shell=sh disable=SC2154,SC2086 # Other files set the variables. Names and ids have no spaces.
# Starting services, and waiting until each one has shown that it works.

# Takes services, whose containers exist. Those in $awaited have to end or turn healthy. If one fails, this reports why.
start_and_watch() {
    [ $# != 0 ] || return 0
    watched=$*
    prepare_sidecars_to_start || return
    deadline=$(($(date +%s) + health_seconds))
    until_the_deadline with_overrides up --detach --no-recreate --no-build --pull never --no-deps "$@" >&2
    has_started=$? began=$(date +%s)
    now=$(containers "$project") || return
    ids=$(for_each "$now" print_id)
    while :; do
        verdicts=$(for_each "$now" judge) moment=$(date +%s)
        case $has_started:$verdicts in
        *failed*) blame failed && return 1 ;;
        0:*starting*) [ "$moment" -le "$deadline" ] || { blame starting && return 1; } ;;
        0:*young*) [ $((moment - began)) -le 5 ] || return 0 ;;
        0:*) return 0 ;;
        *) if [ "$moment" -ge "$deadline" ]; then blame starting && blame young; else report not-started; fi && return 1 ;;
        esac
        if [ $((moment - began)) -le 2 ]; then sleep 0.05; else sleep 0.3; fi 2>/dev/null || sleep 1
        now=$(describe $ids) || return
    done
}

print_id() { echo "$id"; }

# Compose waits for a dependency without a limit.
until_the_deadline() {
    "$@" &
    starter=$!
    (
        trap 'kill $!; exit' TERM
        sleep "$health_seconds" &
        wait $!
        j_find_descendants "$starter"
        kill $j_victims
    ) >/dev/null 2>&1 4>&- &
    timer=$!
    wait "$starter" 2>/dev/null
    set -- $?
    kill "$timer" 2>/dev/null
    return "$1"
}

# Prints `failed`, `starting` or `young`, unless the container is in order. The ids that follow have no such word in them.
judge() {
    lists "$watched" "$service" || return
    case $earlier in *"$id "*" running "*" $started "*) is_untouched=yes ;; *) is_untouched= ;; esac
    # Compose may have stopped it, and failed before its turn came.
    case $has_started:$state:$earlier in [!0]*:exited:*"$id "*" $started "*) return ;; esac
    case $state:$health in
    created:*) [ "$has_started" != 0 ] || echo "failed $id" ;;
    exited:*) if [ "$code" != 0 ] || ! may_end; then echo "failed $id"; fi ;;
    running:healthy) [ "$has_started" = 0 ] || ! lists "$jobs" "$service" || echo "young $id" ;;
    running:starting | running:-)
        if [ -z "$is_untouched" ] && [ "$restarts" != 0 ]; then echo "failed $id"
        elif [ "$health" = starting ] || lists "$awaited" "$service"; then echo "starting $id"
        elif [ -z "$is_untouched" ] || [ "$restarts" != 0 ]; then echo "young $id"
        fi
        ;;
    *) echo "failed $id" ;;
    esac
}

# A server can crash with status 0. One that has a health check or was left running is a job only if that is declared, and
# one of which both are true is none. $servers are those that the release in state left running, and may have stopped since.
may_end() {
    if lists "$servers $(services_that_ran)" "$service"; then
        [ "$health" = - ] && lists "$jobs" "$service"
    else
        [ "$health" = - ] || lists "$jobs" "$service"
    fi
}

services_that_ran() { for_each "$earlier" print_if_it_ran; }
print_if_it_ran() { [ "$its_project" != "$project" ] || ! is_up || put "$service "; }

# Reports each container with the verdict $1.
blame() { verdict=$1 && for_each "$now" report_container; }

report_container() {
    case $verdicts in *"$verdict $id"*) ;; *) return ;; esac
    report "service $service $state $code $health $restarts"
    run_docker logs --tail 15 "$id" 2>&1 | tail -c 8192
    [ "$state" = running ] && [ "$health" != - ] || return
    report "health-check $service"
    # shellcheck disable=SC2016 # Docker expands them.
    run_docker container inspect --format '{{$last := ""}}{{range .State.Health.Log}}{{$last = .Output}}{{end}}{{$last}}' "$id"
}
