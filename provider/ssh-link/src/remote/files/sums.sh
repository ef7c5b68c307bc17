# shellcheck shell=sh disable=SC2034 # The callers use $sum.

# Sets $sum to a command that prints SHA-256 sums. Its arguments are commands to try first.
choose_sum() {
    for sum in "$@" sha256sum 'sha256 -r' 'shasum -a 256' 'openssl dgst -sha256 -r'; do
        has "${sum%% *}" && return
    done
    return 1
}
