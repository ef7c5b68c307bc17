#!/usr/bin/env bash
# Unpacks what real hosts have on them into .tools/host. A lab machine lays that over its own /usr.
# shellcheck source=tools/setup/apt.sh
source "$(dirname "$0")/apt.sh"

# libpam-runtime has the translations of PAM's prompts.
PACKAGES=(acl attr cloud-init fish iptables ksh93u+m libpam-runtime opendoas podman sudo tcsh ufw)
TREE=$TOOLS/host

refresh_debian_lists "${PACKAGES[@]}"
mapfile -t needed < <({ absent_dependencies "${PACKAGES[@]}"; printf '%s\n' "${PACKAGES[@]}"; } | sort -u)
rm -rf "$TREE"
unpack_packages "$TREE" "${needed[@]}"

# On a running system these three are links into /usr.
for name in bin lib sbin; do
    if [[ -d $TREE/$name && ! -L $TREE/$name ]]; then cp -a "$TREE/$name" "$TREE/usr/"; fi
done
# Installing would make these links.
for name in ip{,6}tables{,-restore,-save}; do ln -sf xtables-nft-multi "$TREE/usr/sbin/$name"; done
# It would compile these too. A machine cannot write there, so each run of cloud-init or ufw would do that again.
if [[ -x /usr/bin/python3 ]]; then /usr/bin/python3 -m compileall -q -s "$TREE" -p / "$TREE/usr/lib/python3"; fi
