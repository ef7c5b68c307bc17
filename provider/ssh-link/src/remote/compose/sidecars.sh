# shellcheck shell=sh disable=SC2154,SC2086,SC2046 # Other files set the variables. Names and ids have no spaces.
# Keeping each sidecar on the network of its owner. Compose does so only when it makes an owner again that is named as a service.

has_sidecars() { case $model in *"${j_newline}sidecar "*) ;; *) return 1 ;; esac; }

# A release cannot start an owner that is no service of its project.
check_outside_owners() {
    has_sidecars || return 0
    lines_of sidecar | while read -r sidecar mode; do
        [ -n "$(from_model "owner $sidecar")" ] || is_running "${mode#*:}" || { report owner-stopped "$sidecar" "${mode#*:}" && exit 1; }
    done
}

field_of_container() { run_docker container inspect --format "{{$1}}" "$2" 2>/dev/null </dev/null; }
is_running() { [ "$(field_of_container .State.Running "$1")" = true ]; }

# Whether the service $1 is among the services $2, and so is each owner that it needs, unless that runs outside the project.
can_start_among() {
    for _ in $services; do
        lists "$2" "$1" || return
        mode=$(from_model "sidecar $1")
        [ -n "$mode" ] || return 0
        set -- "$(from_model "owner $1")" "$2"
        [ -n "$1" ] || { is_running "${mode#*:}"; return; }
    done
    return 1
}

# Takes services. A container names its owner by id, so it has to be made again after that. A chain can take several rounds.
follow_new_owners() {
    has_sidecars || return 0
    created=$*
    for _ in $created; do
        now=$(containers "$project") || return
        set -- $(for_each "$now" print_if_its_owner_is_new)
        [ $# != 0 ] || return 0
        with_overrides up --no-start --no-build --pull never --no-deps --force-recreate "$@" || return
    done
}

print_if_its_owner_is_new() {
    case $networks in container:*) lists "$created" "$service" || return ;; *) return ;; esac
    mode=$(from_model "sidecar $service") actual_mode=${networks%%=*}
    case $mode in
    service:*) owners=$(ids_of_service "${mode#*:}" "$now") ;;
    *) owners=$(field_of_container .ID "${mode#*:}") ;;
    esac
    actual_owner=$(field_of_container .ID "${actual_mode#*:}") || actual_owner=gone
    [ -z "$owners" ] || lists "$owners" "$actual_owner" || echo "$service"
}

ids_of_service() { this_service=$1 && for_each "$2" print_id_of_this_service; }
print_id_of_this_service() { [ "$its_project $service" != "$project $this_service" ] || put "$id "; }

# Compose refuses a sidecar whose owner is a service without a container. This prints a setting with the owner's id from the networks $1.
pin_missing_owner() {
    mode=$(from_model "sidecar $service")
    case $mode:$1 in service:*:container:*) ;; *) return 0 ;; esac
    [ -n "$(ids_of_service "${mode#*:}" "$earlier")" ] || put "\"network_mode\": \"${1%%=*}\", "
}

# Stops those of $watched that have lost their network, and has Compose start each sidecar after its owner.
prepare_sidecars_to_start() {
    has_sidecars || return 0
    modes=$(lines_of owner | while read -r sidecar owner; do put "\"$sidecar\": {\"network_mode\": \"service:$owner\"}, "; done)
    # shellcheck disable=SC2034 # `with_overrides` uses it. Given any earlier, it would count as a change of the service.
    start_order="$j_newline---$j_newline{\"services\": {$modes}}"
    now=$(containers "$project") || return
    set -- $(for_each "$now" print_if_without_its_network)
    [ $# = 0 ] || to_its_end run_docker stop "$@" >/dev/null
}

print_if_without_its_network() { ! is_up || ! lists "$watched" "$service" || [ -z "$(owner_of_lost_network)" ] || echo "$id"; }

print_if_ownerless() {
    case $networks in container:*) case $(owner_of_lost_network) in gone | stopped) put "$id " ;; esac ;; esac
}
