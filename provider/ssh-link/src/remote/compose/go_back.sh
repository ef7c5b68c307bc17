# shellcheck shell=sh disable=SC2154,SC2086,SC2046 # Other files set the variables. Names and ids have no spaces.
# Bringing back the containers that the undo log describes.

# Stops what the release has started. A new container that restarted without its files would make folders in their places.
# Docker describes a container only once a start that is under way has ended, so none is missed.
deactivate() {
    [ -e "$log/projects" ] || return 0
    use_new
    earlier=$(cat "$log/containers") projects=$(cat "$log/projects")
    were_up=$(for_each "$earlier" print_if_up)
    set -- $(for_each "$(containers $projects)" print_if_started_since)
    [ $# = 0 ] || run_docker stop "$@" >/dev/null
}

print_if_up() { ! is_up || put "$id "; }
print_if_started_since() { ! is_up || lists "$were_up" "$id" || echo "$id"; }

reactivate() {
    [ -e "$log/projects" ] || { report untouched && return; }
    now=$(containers $projects) || { report no-daemon && return 1; }
    ! drop_half_made "$now" || now=$(containers $projects) || return
    for each in $projects; do
        if [ -e "$log/project.$each" ]; then cp "$log/project.$each" "$j_dir"; else rm -f "$j_dir/project.$each"; fi
    done
    if [ "$(for_each "$now" print_identity | sort)" = "$(for_each "$earlier" print_identity | sort)" ]; then
        [ -n "$earlier" ] || for each in $projects; do take_down "$each"; done >/dev/null 2>&1
        for made in $(networks_of_the_failed_release); do run_docker network rm "$made"; done >/dev/null 2>&1
        report untouched
    elif ! bring_back; then
        report now
        for_each "$(containers $projects)" print_what_runs
        return 1
    fi
    for each in $projects; do let_go_of_images "$each"; done
    return 0
}

print_identity() { echo "$id $name $started $networks $(! is_up || echo up)"; }

bring_back() {
    set -- $(for_each "$now" print_if_unknown)
    [ $# = 0 ] || run_docker rm --force "$@" >/dev/null || return
    for each in $projects; do lists "$(for_each "$earlier" print_project)" "$each" || take_down "$each" >&2; done
    [ -n "$earlier" ] || { report nothing-ran && return; }
    for_each "$earlier" give_name_back
    # A sidecar whose owner did not run cannot be started, and must not keep the others from starting.
    ownerless=$(cat "$log/ownerless" 2>/dev/null)
    use_earlier
    project='' known='' ran=''
    if find_files && read_model; then
        restore_networks && create_earlier_services || return
    else
        # A project that we were to take over has its files elsewhere. Its containers can only be started.
        intact=$(for_each "$now" print_networks)
        [ -z "$(for_each "$earlier" print_if_gone)" ] || return
    fi
    set -- $(for_each "$earlier" print_if_not_in_the_files)
    [ $# = 0 ] || run_docker start "$@" >/dev/null || return
    # A job is not run again: an earlier migration may refuse the newer data, and so keep the application from starting.
    # shellcheck disable=SC2034 # `judge` uses it. What ran before need not end now.
    awaited=
    start_and_watch $ran
}

restore_networks() {
    compare_networks || return
    check_network_users "$now" || return
    for made in $(networks_of_the_failed_release); do
        lists "$outdated_networks" "$made" || outdated_networks="$outdated_networks $made"
    done
    [ -z "$outdated_networks" ] || { remove_outdated_networks && now=$(containers $projects); }
}

# Their addresses may be those of an earlier network, or of a later one. One that has another's container on it is left out.
networks_of_the_failed_release() {
    were_missing=$(tr '\n' ' ' 2>/dev/null <"$log/networks")
    for each in $projects; do
        for made in $(run_docker network ls --filter "label=com.docker.compose.project=$each" --format '{{.Name}}'); do
            ! lists "$were_missing" "$made" || [ -n "$(print_other_users "$made" "$now")" ] || echo "$made"
        done
    done
}

# Sets $known to the services that had containers, and $ran to those that ran and can again.
# shellcheck disable=SC2034 # `with_overrides` uses two of the variables.
create_earlier_services() {
    builds=$(from_model builds) overrides='' were_running=$(services_that_ran)
    for service in $services; do
        this_service=$service
        set -f
        set -- $(for_each "$earlier" print_settings)
        set +f
        [ $# != 0 ] || continue
        known="$known $service" files=$1 settings=$(pin_image "$3")$(pin_missing_owner "$4") current=$(for_each "$now" print_settings)
        ! can_start_among "$service" "$were_running" || ran="$ran $service"
        # Compose does not connect a container again that it has taken off a network.
        case $current in '' | *" $4 "*) ;; *) files=restored.$attempt ;; esac
        # Replicas cannot be given a volume each.
        [ $# != 5 ] || pin_volumes "$5"
        overrides=$overrides$(override "$service" "$files" "$2" "$settings")
    done
    [ -z "$known" ] || { with_overrides up --no-start --no-build --pull never --no-deps $known && follow_new_owners $known; } >&2
}

print_project() { put "$its_project "; }
print_if_unknown() { case $earlier in *" $its_project $service "*) ;; *) echo "$id" ;; esac; }
print_networks() { put "$id:$networks "; }
print_if_gone() { lists "$intact" "$id:$networks" || echo "$id"; }
give_name_back() { case $now in *"$id ${name}_earlier "*) run_docker rename "$id" "$name" ;; esac; }

print_if_not_in_the_files() {
    ! is_up || lists "$ownerless" "$id" || { [ "$its_project" = "$project" ] && lists "$known" "$service"; } || echo "$id"
}

print_settings() {
    [ "$its_project $service" != "$project $this_service" ] || put "$files $content $image $networks $volumes$j_newline"
}

# Prints a setting with the id $1, if the service's image has another one now. A name that our build has moved goes back instead.
pin_image() {
    image_name=$(from_model "image $service")
    ! lists "$builds" "$service" || run_docker tag "$1" "$image_name" >/dev/null 2>&1
    [ "$(run_docker image inspect --format '{{.Id}}' "$image_name" 2>/dev/null)" = "$1" ] || put "\"image\": \"$1\", "
}

# Compose gives a container only the anonymous volumes of the one that it replaces. This names those of $1 that that one lacks.
pin_volumes() {
    rest=${1#?} mounts=
    while [ -n "$rest" ]; do
        mount=${rest%%'"|'*}'"' rest=${rest#*'"|'}
        volume=${mount%%\"*}
        case $current in *"|$mount|"*) continue ;; esac
        mounts="$mounts{\"type\": \"volume\", \"source\": \"$volume\", \"target\": ${mount#"$volume"}}, "
        external_volumes="$external_volumes\"$volume\": {\"external\": true}, "
    done
    [ -z "$mounts" ] || settings="$settings\"volumes\": [$mounts]"
}

print_what_runs() {
    case $earlier in *" $service $image "*) which=earlier ;; *) which=new ;; esac
    echo "$service $state $code $health $which $image"
}
