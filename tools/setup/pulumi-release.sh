#!/usr/bin/env bash
# Usage: pulumi-release.sh VERSION
# Prints the folder of a Pulumi release: the installed one if it is VERSION or later, or else a download of VERSION.
# Fails if there is neither. PULUMI_RELEASES names a mirror of Pulumi's GitHub releases.
# shellcheck source=tools/setup/common.sh
source "$(dirname "$0")/common.sh"
version=$1
releases=${PULUMI_RELEASES:-https://github.com/pulumi/pulumi/releases/download}

# A release keeps its language hosts beside the CLI. A version manager's shim does not count, since it fails under the tests' fresh HOME.
suits() {
    [[ -x $1/pulumi-language-nodejs && $1 != */shims ]] &&
        at_least "$version" "$(PULUMI_HOME=$TOOLS/pulumi-home PULUMI_SKIP_UPDATE_CHECK=true "$1/pulumi" version)"
}

download() {
    local archive
    archive=pulumi-v$version-$(uname -s | tr '[:upper:]' '[:lower:]')-$(uname -m | sed 's/x86_64/x64/; s/aarch64/arm64/').tar.gz
    rm -rf "$1" && mkdir -p "$1" && cd "$1" &&
        curl --fail --silent --show-error --location --connect-timeout 10 --speed-limit 1000 --speed-time 30 --fail-early \
            --remote-name-all "$releases/v$version/pulumi-$version-checksums.txt" "$releases/v$version/$archive" &&
        sha256sum --check --ignore-missing --quiet "pulumi-$version-checksums.txt" &&
        mkdir part && tar -xzf "$archive" -C part && mv part/pulumi . && rm -r part "$archive"
}

if cli=$(installed pulumi) && folder=$(dirname "$(realpath "$cli")") && suits "$folder"; then
    say "using the installed Pulumi in $folder"
else
    folder=$TOOLS/pulumi-$version/pulumi
    if ! suits "$folder"; then
        say "no Pulumi $version or later is installed: downloading it"
        download "$(dirname "$folder")" >&2
    fi
fi
echo "$folder"
