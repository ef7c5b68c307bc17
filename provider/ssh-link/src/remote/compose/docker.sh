# shellcheck shell=sh disable=SC2154,SC2086,SC2046,SC2030,SC2031 # The plugin defines `run_docker`. Names and ids have no spaces.
# Listing a project's containers.

shield=

# Runs a command out of reach of the TERM that stops a release. The daemon would go on with what it has been asked, such as
# stopping a container, while we go back.
# shellcheck disable=SC2034 # `run_docker` uses it.
to_its_end() ( ! type setsid >/dev/null 2>&1 || shield=setsid; "$@" )

# Prints a line for each container. Its fields are those that `for_each` names.
describe() {
    [ $# = 0 ] || run_docker container inspect --format "{{.ID}} {{slice .Name 1}} $(label com.docker.compose.project) \
$(label com.docker.compose.service) {{.Image}} {{.State.Status}} {{.State.ExitCode}} \
{{if .State.Health}}{{.State.Health.Status}}{{else}}-{{end}} {{.RestartCount}} {{.State.StartedAt}} \
$networks_format $volumes_format $(label pulumi-ssh.files) $(label pulumi-ssh.content) $(label com.docker.compose.project.working_dir)" "$@"
}

# shellcheck disable=SC2016 # Docker expands them.
networks_format='{{.HostConfig.NetworkMode}}={{range $name, $_ := .NetworkSettings.Networks}}{{$name}},{{end}}'
# Each anonymous volume, and its place as a JSON string without spaces.
volumes_format='|{{range .Mounts}}{{if eq (len .Name) 64}}{{.Name}}{{join (split (json .Destination) " ") "\\u0020"}}|{{end}}{{end}}'

label() { put "{{or (index .Config.Labels \"$1\") \"-\"}}"; }

# Takes projects. What `docker compose run` has started is no part of one.
containers() {
    ids=
    for each; do
        ids="$ids $(run_docker ps --all --quiet --no-trunc --filter "label=com.docker.compose.project=$each" \
            --filter label=com.docker.compose.oneoff=False)" || return
    done
    describe $ids
}

# Runs the function $2 for each line of the description $1, in a subshell.
# shellcheck disable=SC2034 # That function uses the variables.
for_each() {
    put "$1$j_newline" | while read -r id name its_project service image state code health restarts started \
        networks volumes files content folder; do
        [ -z "$id" ] || "$2" </dev/null
    done
    return 0
}

lists() { case " $1 " in *" $2 "*) ;; *) return 1 ;; esac; }

is_up() { case $state in running | restarting | paused) ;; *) return 1 ;; esac; }

# A sidecar is a container that uses the network of another, its owner. When the owner stops, the sidecar loses that network
# until it is started again. This prints nothing if all is well, and else whether the owner is `gone`, `stopped` or `restarted`.
owner_of_lost_network() {
    case $networks in container:*) ;; *) return 0 ;; esac
    set -- - "$started" "${networks%%=*}"
    while [ "${3#container:}" != "$3" ]; do
        sidecar_started=$2
        set -- $(run_docker container inspect --format '{{.State.Status}} {{.State.StartedAt}} {{.HostConfig.NetworkMode}}' \
            "${3#container:}" 2>/dev/null)
        case $1 in running | paused) ;; '') echo gone && return ;; *) echo stopped && return ;; esac
        awk 'BEGIN { exit ARGV[1] > ARGV[2] }' "${2%Z}" "${sidecar_started%Z}" || { echo restarted && return; }
    done
}

# Compose makes a container under the name <id of the old one>_<name>, and renames it once the old one is gone. This removes
# those of the description $1 for which it did not get that far, and fails if there are none.
drop_half_made() {
    all=$1
    set -- $(for_each "$all" print_if_half_made)
    [ $# != 0 ] && run_docker rm "$@" >/dev/null
}

print_if_half_made() {
    case $state:$name in created:????????????_*) ;; *) return ;; esac
    case $j_newline$all in *"$j_newline${name%%_*}"*) echo "$id" ;; esac
}

# Removes the containers and networks of the project $1, and no volume. It needs none of the project's files.
take_down() { (cd / && run_docker compose --ansi never --project-name "$1" down --remove-orphans); }

# The containerd store forgets an image when a build takes its name, so an earlier one gets a name of ours meanwhile.
held_name() { put "pulumi-ssh-earlier:$1.$2"; }

let_go_of_images() {
    for held in $(run_docker image ls --format '{{.Repository}}:{{.Tag}}' "$(held_name "$1" '*')"); do
        run_docker image rm --no-prune "$held"
    done
} >/dev/null 2>&1
