#!/usr/bin/env bash
# Usage: phases.sh LANE... [-- LANE...]...
# A lane is a list of make targets, which run in order. Lanes run side by side, and `--` waits for those before it.
# The first lane prints as it goes, and the others after each target. Every target's time is listed at the end.
set -uo pipefail

logs=$(mktemp -d)
# A run inside another adds to that one's list.
prints_times=${PHASE_TIMES:+false}
export PHASE_TIMES=${PHASE_TIMES:-$logs/times}

note() { printf '%3d min %02d s  %s\n' $(($1 / 60)) $(($1 % 60)) "$2"; }

finish() {
    if ${prints_times:-true}; then
        echo
        cat "$PHASE_TIMES"
        note "$SECONDS" "in all"
    fi
    rm -r "$logs"
}
trap finish EXIT

# run_lane IS_FIRST TARGET...
run_lane() {
    local target started outcome
    for target in "${@:2}"; do
        started=$SECONDS outcome=
        if $1; then
            make --no-print-directory "$target" || outcome=", FAILED"
        else
            make --no-print-directory "$target" &>"$logs/$target" || outcome=", FAILED"
            cat "$logs/$target"
        fi
        note $((SECONDS - started)) "$target$outcome" >>"$PHASE_TIMES"
        [[ -z $outcome ]] || return 1
    done
}

lanes=()
for lane in "$@" --; do
    if [[ $lane == -- ]]; then
        status=0
        for pid in "${lanes[@]}"; do wait "$pid" || status=1; done
        ((status == 0)) || exit 1
        lanes=()
    else
        read -ra targets <<<"$lane"
        is_first=${lanes[0]:+false}
        # Bash has a background job ignore Ctrl-C, unless the job says otherwise.
        (trap - INT QUIT && run_lane "${is_first:-true}" "${targets[@]}") &
        lanes+=($!)
    fi
done
