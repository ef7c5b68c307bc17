#!/usr/bin/env bash
# Usage: go-program.sh NAME
# Offers one of Pulumi's programs: an installed or downloadable one where that suits, or else one built from source.
# shellcheck source=tools/setup/common.sh
source "$(dirname "$0")/common.sh"
name=$1
take_turn "$name"

PULUMI_VERSION=3.280.0
DOCKER_PROVIDER_VERSION=5.2.0
SDK=github.com/pulumi/pulumi/sdk/v3

need_go() { [[ -x $BIN/go ]] || "$ROOT/tools/setup/toolchain.sh" go; }

# build MODULE PACKAGE [LINKER FLAGS]
build() {
    need_go
    say "building $name (minutes the first time; Go's cache makes it quick afterwards)"
    if [[ -L $BIN/$name ]]; then rm "$BIN/$name"; fi
    "$ROOT/tools/setup/go-quick.sh" "$1" build -ldflags "-s -w ${3:-}" -o "$BIN/$name" "$2"
}

offer_cli_release() {
    local folder
    folder=$("$ROOT/tools/setup/pulumi-release.sh" "$PULUMI_VERSION") && offer "$folder/pulumi"
}

# Where the CLI is a link into a release, its language hosts are beside it.
offer_language_host_of_release() {
    local folder
    [[ -L $BIN/pulumi ]] && folder=$(dirname "$(realpath "$BIN/pulumi")") && [[ -x $folder/$name ]] && offer "$folder/$name"
}

offer_published_docker_provider() {
    local plugin=plugins/resource-docker-v$DOCKER_PROVIDER_VERSION/$name home
    for home in "${PULUMI_HOME:-$HOME/.pulumi}" "$TOOLS/pulumi-home"; do
        [[ -x $home/$plugin ]] && offer "$home/$plugin" && return
    done
    PULUMI_HOME=$home PULUMI_SKIP_UPDATE_CHECK=true timeout 120 \
        "$BIN/pulumi" plugin install resource docker "$DOCKER_PROVIDER_VERSION" &>"$TOOLS/$name.log" &&
        offer "$home/$plugin"
}

build_docker_stand_in() {
    say "pulumi-docker's plugin could not be downloaded (see .tools/$name.log): using tools/docker-stand-in"
    from_conda terraform-provider-docker 4.2.0 "terraform-provider-docker 4.2.0"
    offer "$(find "$TOOLS/conda/terraform-provider-docker/plugins" -type f -name 'terraform-provider-docker*')" terraform-provider-docker
    build docker-stand-in .
}

copy_python_exec() {
    need_go
    cd "$ROOT/tools/pulumi"
    "$BIN/go" mod download "$SDK"
    install -m 755 "$("$BIN/go" list -m -f '{{.Dir}}' "$SDK")/python/cmd/$name" "$BIN/$name"
}

if [[ $name == pulumi-language-* ]] && offer_language_host_of_release; then exit; fi

case $name in
pulumi) offer_cli_release || build pulumi github.com/pulumi/pulumi/pkg/v3/cmd/pulumi "-X $SDK/go/common/version.Version=v$PULUMI_VERSION" ;;
pulumi-language-nodejs) build language-hosts "$SDK/nodejs/cmd/$name" ;;
pulumi-language-python) build language-hosts "$SDK/python/cmd/$name" ;;
pulumi-language-python-exec) copy_python_exec ;;
pulumi-language-go) build language-hosts "$SDK/go/$name" ;;
pulumi-language-java) build pulumi "github.com/pulumi/pulumi-java/pkg/cmd/$name" ;;
# It needs the same Pulumi libraries as the stand-in, so one module compiles them once for both.
pulumi-language-yaml) build docker-stand-in "github.com/pulumi/pulumi-yaml/cmd/$name" ;;
pulumi-resource-docker) offer_published_docker_provider || build_docker_stand_in ;;
gensdk) build pulumi ./gensdk ;;
*)
    say "unknown program '$name'"
    exit 2
    ;;
esac
