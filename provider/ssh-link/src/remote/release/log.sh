# shellcheck shell=sh disable=SC2154 # Other files set some variables.
# The undo logs of releases. Each is a folder release.RESOURCE.ID, with a folder for each step that changes files.

# Runs the script $2 of the step in the folder $1 to its end, even if the release is being stopped.
j_run_step() (
    trap '' TERM
    # shellcheck disable=SC2034 # The script uses it.
    step=$1
    # shellcheck disable=SC1090 # The plugin writes it.
    [ ! -e "$1/$2" ] || . "$1/$2"
)

j_is_committed() { [ -e "${1%/*}/steps" ] && j_claim_has "${1%/*}/steps" "${1##*/}"; }

j_discard_step() { j_run_step "$1" discard; rm -rf "$1"; }

# Removes what the resource $1 has staged and never committed, and all its logs but those that match $2.
j_tidy_releases() {
    for j_log in "$j_dir/release.$1".*; do
        [ -d "$j_log" ] || continue
        for j_staged in "$j_log"/step.*; do
            [ ! -d "$j_staged" ] || j_is_committed "$j_staged" || j_discard_step "$j_staged"
        done
        # shellcheck disable=SC2254 # It is a pattern.
        case ${j_log##*/} in $2) [ ! -e "$j_log/steps" ] || continue ;; esac
        rm -rf "$j_log"
    done
}
