# shellcheck shell=sh disable=SC2154,SC2086 # The plugin sets the variables. Names have no spaces.
# Running Compose on a project's files, and reading what they say.

# $options and $file_options have an argument on each line.
compose() (
    cd -P "$root" || exit
    set -f
    IFS=$j_newline
    set -- $options $file_options "$@"
    unset IFS
    run_docker compose --ansi never "$@"
)

# Chooses as Compose does, which stops looking once it is given a file of ours.
find_files() {
    [ -z "$file_options" ] || return 0
    chosen=
    if [ -n "$sets_compose_file$COMPOSE_FILE" ] || grep -qs COMPOSE_FILE "$root/.env"; then
        # shellcheck disable=SC2016 # Compose expands it.
        chosen=$(put '{"services": {}, "x-files": "${COMPOSE_FILE:-}"}' | compose --file=- config --format json |
            sed -n 's/^  "x-files": "\(.*\)",*$/\1/p' | tr : '\n')
    fi
    [ -n "$chosen" ] || chosen=$(
        first_of compose.yaml compose.yml docker-compose.yml docker-compose.yaml &&
            first_of compose.override.yml compose.override.yaml docker-compose.override.yml docker-compose.override.yaml
    )
    [ -n "$chosen" ] && file_options=$(put "$chosen$j_newline" | sed 's/^/--file=/')
}

first_of() {
    for each; do [ ! -f "$root/$each" ] || { echo "$each" && return; }; done
    return 1
}

# Sets $model to the lines of model.awk, and $project and $services.
read_model() {
    json=$(compose config --format json) && model=$(put "$json$j_newline" | awk "$model_program") || return
    if [ -n "$(from_model variable)" ]; then
        json=$(for each in $(from_model variable); do echo "x-pulumi-ssh-$each: \"\${$each:-}\""; done |
            compose --file=- config --format json) && model=$(put "$json$j_newline" | awk "$model_program") || return
    fi
    # shellcheck disable=SC2034 # Other files use them.
    project=$(from_model project) services=$(from_model service) jobs=$(from_model job)
}

# The different names after the word or words $1, on one line.
from_model() {
    names=
    for each in $(lines_of "$1"); do lists "$names" "$each" || names="${names:+$names }$each"; done
    put "$names"
}

lines_of() {
    put "$model$j_newline" | while IFS= read -r line; do
        case $line in "$1 "*) put "${line#"$1 "}$j_newline" ;; esac
    done
}

# Prints the part of an override file that gives the service $1 our labels $2 and $3, of which `-` is none, and the settings $4.
override() {
    [ "$2$3$4" != -- ] || return 0
    labels=
    [ "$2" = - ] || labels="\"pulumi-ssh.files\": \"$2\", "
    [ "$3" = - ] || labels="$labels\"pulumi-ssh.content\": \"$3\""
    put "\"$1\": {\"labels\": {$labels}, $4}, "
}

external_volumes='' start_order=''
with_overrides() {
    put "{\"services\": {$overrides}, \"volumes\": {$external_volumes}, \"networks\": {$network_overrides}}$start_order" |
        compose --file=- "$@"
}
