# shellcheck shell=sh disable=SC2154,SC2086,SC2046 # Other files set the variables. Names and ids have no spaces.
# Keeping containers on the networks that their files describe. Before 2.31, Compose uses any network that has the right name.

# Sets $missing_networks, $outdated_networks, and $network_overrides, which label each new network with its settings.
compare_networks() {
    missing_networks='' outdated_networks='' network_overrides='' keys=$(from_model network)
    [ -n "$keys" ] || return 0
    # A Compose that has left its own hash also compares it.
    existing=$(run_docker network ls \
        --format '|{{.Name}}={{if .Label "com.docker.compose.config-hash"}}hashed{{else}}{{.Label "pulumi-ssh.settings"}}{{end}}|') || return
    for key in $keys; do
        network=$(lines_of "name $key") wanted=$(settings_label "$key")
        [ -z "$wanted" ] || network_overrides="$network_overrides\"$key\": {\"labels\": {\"pulumi-ssh.settings\": \"$wanted\"}}, "
        case $existing in
        *"|$network=$wanted|"* | *"|$network=hashed|"*) ;;
        *"|$network="*) belongs_to_another "$network" || outdated_networks="$outdated_networks $network" ;;
        *) missing_networks="$missing_networks $network" ;;
        esac
    done
    # Our label would be part of that hash, so a `docker compose up` by hand would make the network again.
    [ -z "$network_overrides" ] || ! compose_hashes_networks || network_overrides=
}

# A project that has no container has given up its networks. That is so after it has been renamed.
belongs_to_another() {
    maker=$(run_docker network inspect --format '{{index .Labels "com.docker.compose.project"}}' "$1")
    [ -n "$maker" ] || return 0
    for each in $projects; do [ "$each" != "$maker" ] || return 1; done
    [ -n "$(containers "$maker")" ]
}

# It is empty for a network without settings.
settings_label() {
    set -- "$(lines_of "setting $1")"
    [ -z "$1" ] || put "$1" | sha256sum | cut -c 1-32
}

compose_hashes_networks() {
    version=$(run_docker compose version --short)
    case ${version#v} in 2.?.* | 2.[12]?.* | 2.30.*) return 1 ;; esac
}

# Only the containers of the description $1 may be taken off a network.
check_network_users() {
    for network in $outdated_networks; do
        for user in $(print_other_users "$network" "$1"); do report network-in-use "$network" "$user" && return 1; done
    done
    return 0
}

# Names the containers on the network $1 that the description $2 lacks.
print_other_users() {
    for user in $(run_docker ps --all --no-trunc --filter "network=$1" --format '{{.ID}}={{.Names}}'); do
        case $2 in *"${user%%=*} "*) ;; *) echo "${user#*=}" ;; esac
    done
}

# The containers stay, so that those which take their place get their anonymous volumes.
remove_outdated_networks() {
    for network in $outdated_networks; do
        users=$(run_docker ps --all --quiet --filter "network=$network") || return
        [ -z "$users" ] || run_docker stop $users || return
        for user in $users; do run_docker network disconnect "$network" "$user" || return; done
        run_docker network rm "$network" || return
    done
} >/dev/null

# Whether a container is on each network that its service names, and stays there.
keeps_its_networks() {
    for network in $(lines_of "joins $service"); do
        ! lists "$outdated_networks" "$network" || return
        case ,${networks#*=} in *",$network,"*) ;; *) return 1 ;; esac
    done
}
