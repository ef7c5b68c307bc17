# shellcheck shell=sh disable=SC2154,SC2086,SC2046 # Other files set the variables. Names and ids have no spaces.
# Keeping each sidecar on the network of its owner. Compose does so only when it makes an owner again that is named as a service.

has_sidecars() { case $model in *"${j_newline}sidecar "*) ;; *) return 1 ;; esac; }

# A release cannot start an owner that is no service of its project.
check_outside_owners() {
    has_sidecars || return 0
    lines_of sidecar | while read -r sidecar mode; do
        case $mode in service:*) continue ;; esac
        [ "$(run_docker container inspect --format '{{.State.Running}}' "${mode#*:}" 2>/dev/null </dev/null)" = true ] ||
            { report owner-stopped "$sidecar" "${mode#*:}" && exit 1; }
    done
}

# Takes services. A container names its owner by id, so it has to be made again after that. A chain can take several rounds.
follow_new_owners() {
    has_sidecars || return 0
    created=$*
    for _ in $created; do
        now=$(containers "$project") || return
        set -- $(for_each "$now" print_if_its_owner_is_gone)
        [ $# != 0 ] || return 0
        with_overrides up --no-start --no-build --pull never --no-deps --force-recreate "$@" || return
    done
}

print_if_its_owner_is_gone() { ! lists "$created" "$service" || [ "$(owner_of_lost_network)" != gone ] || echo "$service"; }

# Stops those of $watched that have lost their network, and has Compose start each sidecar after its owner.
prepare_sidecars_to_start() {
    has_sidecars || return 0
    modes=$(lines_of sidecar | while read -r sidecar mode; do
        case $mode in service:*) put "\"$sidecar\": {\"network_mode\": \"$mode\"}, " ;; esac
    done)
    # shellcheck disable=SC2034 # `with_overrides` uses it. Given any earlier, it would count as a change of the service.
    start_order="$j_newline---$j_newline{\"services\": {$modes}}"
    now=$(containers "$project") || return
    set -- $(for_each "$now" print_if_without_its_network)
    [ $# = 0 ] || to_its_end run_docker stop "$@" >/dev/null
}

print_if_without_its_network() { ! is_up || ! lists "$watched" "$service" || [ -z "$(owner_of_lost_network)" ] || echo "$id"; }

print_if_ownerless() {
    case $networks in container:*) owner=$(owner_of_lost_network) ;; *) return ;; esac
    case $owner in gone | stopped) put "$id $owner:$service " ;; esac
}
