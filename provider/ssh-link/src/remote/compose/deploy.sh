# shellcheck shell=sh disable=SC2154,SC2086,SC2046 # Other files set the variables. Names and ids have no spaces.
# The activation of a Compose project. `use_new` and `use_earlier` choose a release's folder, options and variables.
#
# The undo log gets `projects`, their `containers` as they were found, a copy of each one's `project.NAME`, the `networks`
# that were missing, and the sidecars that were `ownerless`.

# The substitution lasts until every program has ended, so after a TERM none is at work while we go back.
activate() {
    trap : TERM
    said=$(exec 4>&1 && deploy)
    set -- $?
    put "$said"
    return "$1"
}

deploy() {
    use_new
    find_files || { report no-compose-file && return 1; }
    read_model || { diagnose && return 1; }
    found=$(containers "$project") || { report no-daemon && return 1; }
    is_ours || { report name-taken "$project" && return 1; }
    ! drop_half_made "$found" || found=$(containers "$project") || return
    note_project "$project" "$found" || return
    [ -z "$earlier_project" ] || [ "$earlier_project" = "$project" ] ||
        note_project "$earlier_project" "$(containers "$earlier_project")" || return
    earlier=$(cat "$log/containers") projects=$(cat "$log/projects") builds=$(from_model builds)
    [ "$projects" = "$project" ] || found=$(containers $projects)
    compare_networks && check_network_users "$found" && check_outside_owners || return
    echo "$missing_networks" >>"$log/networks" || return
    # shellcheck disable=SC2034 # `with_overrides` uses it.
    overrides=$(for service in $services; do override "$service" "$(files_label)" "$(content_label)"; done)

    for_each "$earlier" hold_image
    get_images >&2 || { report no-image && return 1; }
    wanted_names=$(from_model container) leaving=$(for_each "$found" print_if_leaving)
    [ -z "$leaving" ] || to_its_end run_docker stop $leaving >/dev/null
    for_each "$found" make_way
    to_its_end remove_outdated_networks || { report not-created && return 1; }
    to_its_end with_overrides up --no-start --no-build --pull missing >&2 || { report not-created && return 1; }
    to_its_end follow_new_owners $services >&2 || { report not-created && return 1; }
    # shellcheck disable=SC2034 # `judge` uses it.
    awaited=$jobs
    start_and_watch $services || return

    (umask 077 && echo "$resource $instance" >"$j_dir/project.$project")
    [ -z "$leaving" ] || run_docker rm $leaving >/dev/null
    for each in $projects; do [ "$each" = "$project" ] || { take_down "$each" && rm -f "$j_dir/project.$each"; } >&2; done
    [ -z "$builds" ] || let_go_of_images "$project"
    report project "$project"
    report running $(for_each "$now" print_if_running)
    report containers $(for_each "$now" print_id)
    report images $(for_each "$now" print_image)
}

# Pulls and builds as `up --build` would. Unlike the rest of that, it can be stopped at any time.
get_images() {
    pulls=$(from_model pulls) images=$(lines_of image | cut -d ' ' -f 2)
    has_images $images && [ -z "$pulls$builds" ] && return
    set --
    built=$(for service in $builds; do put "$(from_model "image $service") "; done)
    for service in $services; do
        image=$(from_model "image $service")
        if lists "$built" "$image" || lists "$built" "${image%:latest}" || lists "$built" "$image:latest"; then continue; fi
        if lists "$pulls" "$service" || ! has_images "$image"; then set -- "$@" "$service"; fi
    done
    { [ $# = 0 ] || compose pull "$@"; } && { [ -z "$builds" ] || compose build $builds; } && run_docker image inspect $images >/dev/null
}

has_images() { run_docker image inspect --format . "$@" >/dev/null 2>&1; }

diagnose() {
    if ! run_docker compose version >/dev/null 2>&1; then report no-compose; else report not-valid; fi
}

# Two folders with the same name give the same project, and the second would remove the containers of the first.
is_ours() {
    [ -z "$is_named" ] && [ "$project" != "$earlier_project" ] && ! grep -qs "^$resource " "$j_dir/project.$project" || return 0
    real_root=$(cd -P "$root" && pwd)
    [ -z "$(for_each "$found" print_if_from_elsewhere)" ]
}

print_if_from_elsewhere() { case $(cd -P "$folder" 2>/dev/null && pwd)/ in "$real_root"/*) ;; *) echo "$id" ;; esac; }

# What an operation without a result has noted stays, since the state is still at the release before that.
note_project() (
    umask 077
    ! grep -qsxF "$1" "$log/projects" || exit 0
    [ ! -e "$j_dir/project.$1" ] || cp "$j_dir/project.$1" "$log" || exit
    for_each "$2" print_if_ownerless >>"$log/ownerless" || exit
    put "$2$j_newline" >>"$log/containers" && echo "$1" >>"$log/projects" || exit
    sync "$log/containers" "$log/projects" "$log" 2>/dev/null || :
)

# A new value has Compose make the service again. It is the last step that changed one of its mounts, or else as it is.
files_label() {
    this_service=$service
    value=$(for_each "$found" print_files_label | tail -n 1)
    case $value in sick) value=repaired.$attempt ;; *)
        mounts=$(lines_of "mount $service" | while IFS= read -r path; do print_the_way_to "$path"; done)
        [ -z "$mounts" ] || while read -r name; do
            ! grep -qsxF -e "$mounts" "$log/$name/changed" || value=${name#step.}
        done <"$log/steps"
        ;;
    esac
    put "${value:--}"
}

# Prints a path, where it leads, and the symlinks on the way there.
print_the_way_to() {
    put "$1$j_newline"
    readlink -f "$1"
    while [ -n "$1" ]; do
        [ ! -L "$1" ] || put "$1$j_newline"
        set -- "${1%/*}"
    done
}

print_files_label() {
    [ "$its_project $service" = "$project $this_service" ] || return
    case $state:$health in running:unhealthy | restarting:* | paused:* | dead:*) echo sick && exit ;; esac
    case $networks in container:*) ;; *=) echo sick && exit ;; esac
    keeps_its_networks || { echo sick && exit; }
    echo "$files"
}

content_label() {
    case $model in *"${j_newline}content $service "*) ;; *) put - && return ;; esac
    { echo "$project" && lines_of "content $service"; } | sha256sum | cut -c 1-32
}

hold_image() {
    [ "$its_project" != "$project" ] || ! lists "$builds" "$service" || run_docker tag "$image" "$(held_name "$project" "$service")"
} >/dev/null 2>&1

is_leaving() { [ "$its_project" != "$project" ] || ! lists "$services" "$service"; }
print_if_leaving() { ! is_leaving || echo "$id"; }
print_if_running() { is_leaving || ! is_up || echo "$service"; }

# A tag that each release builds or pulls follows no other resource.
print_image() { is_leaving || lists "$builds $(from_model pulls)" "$service" || echo "$service $(from_model "image $service") $image"; }

# A container that leaves is only stopped until the release has succeeded, so another may need its name.
make_way() { ! is_leaving || ! lists "$wanted_names" "$name" || run_docker rename "$id" "${name}_earlier"; }
