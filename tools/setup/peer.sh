#!/usr/bin/env bash
# Usage: peer.sh docker-29|docker-29-optimised|conda
# Today's container tools, for `make test-peers`. They stay out of .tools/bin, which has Debian's under the same names.
# shellcheck source=tools/setup/common.sh
source "$(dirname "$0")/common.sh"
take_turn "peer-$1"

case $1 in
docker-29 | docker-29-optimised)
    say "building $1 (minutes the first time; Go's cache makes it quick afterwards)"
    mkdir -p "$TOOLS/$1"
    # The benchmark's rivals would be slow with the unoptimised one. Of several flags for a package, the last counts.
    flags=()
    if [[ $1 == *-optimised ]]; then flags=(-gcflags=all=-dwarf=false); fi
    CGO_ENABLED=0 "$ROOT/tools/setup/go-quick.sh" docker-29 build "${flags[@]}" -ldflags '-s -w' -o "$TOOLS/$1/" \
        -tags 'exclude_graphdriver_btrfs no_btrfs no_devmapper no_zfs no_cri no_libnftables' tool
    ;;
conda)
    while read -r package version; do
        from_conda "$package" "$version" "$package $version" </dev/null
    done <<'PACKAGES'
docker-cli 29.5.2
docker-buildx 0.34.1
docker-compose 5.5.1
podman 5.8.2
kubernetes-server 1.34.3
kubernetes-client 1.34.3
etcd 3.4.16
PACKAGES
    ;;
esac
