#!/usr/bin/env bash
# Builds .tools/guest/root, a Debian 13 system that boots, and unpacks systemd-nspawn beside it.
# Its apt knows only a folder of packages inside it, so it works with no network.
# shellcheck source=tools/setup/apt.sh
source "$(dirname "$0")/apt.sh"

GUEST=$TOOLS/guest
INSTALLED=(systemd-sysv udev kmod dbus libpam-systemd cloud-init openssh-server sudo iproute2)
INSTALLABLE=(docker.io docker-cli docker-compose nginx hello dnf dnf-plugins-core rpm)
# Debian 12 lacks these or has them too old. A lab machine lays them over its own /usr.
NEWER=(sudo-rs rust-coreutils libc6)
# For vm.sh.
KERNEL=linux-image-cloud-$(dpkg --print-architecture)

((EUID == 0)) || lack "root, which building the guest needs."
refresh_debian_lists "systemd-nspawn and a guest"
rm -rf "$GUEST"
mapfile -t libraries < <(absent_dependencies systemd-container | grep '^lib')
unpack_packages "$GUEST/tools" mmdebstrap debian-archive-keyring systemd-container libsystemd-shared "${libraries[@]}"
mirror=$(debian_mirror)
end_turn

# mmdebstrap runs this with the new system's folder, while its apt still knows Debian's archive.
cat >"$GUEST/fetch-packages" <<HOOK
#!/bin/sh -e
export APT_CONFIG=\$MMDEBSTRAP_APT_CONFIG
mkdir -p "\$1/srv/packages/partial" "$GUEST/newer"
cd "$GUEST/newer"
apt-get -qq -o APT::Sandbox::User=root download ${NEWER[*]}
for archive in *.deb; do dpkg -x "\$archive" . && rm "\$archive"; done
mkdir "$GUEST/kernel" && cd "$GUEST/kernel"
apt-get -qq -o APT::Sandbox::User=root download "\$(apt-cache depends $KERNEL | awk '\$1 == "Depends:" { print \$2 }')"
apt-get -qq install --download-only -o Dir::Cache::Archives="\$1/srv/packages" ${INSTALLABLE[*]}
cd "\$1/srv/packages"
dpkg-scanpackages . >Packages 2>/dev/null
HOOK
chmod +x "$GUEST/fetch-packages"

say "building a Debian 13 guest"
# Its mounts stay in a namespace of its own, and its packages start no service.
PATH=$PATH:$GUEST/tools/usr/bin unshare --mount mmdebstrap --quiet --mode=root --variant=apt --include="${INSTALLED[*]}" \
    --keyring="$GUEST/tools/usr/share/keyrings/debian-archive-keyring.gpg" \
    --dpkgopt=force-unsafe-io --dpkgopt='path-exclude=/usr/share/'{doc,man,locale}'/*' \
    --customize-hook="$GUEST/fetch-packages" trixie "$GUEST/root" "deb $mirror trixie main"

# Installing would do this.
chmod u+s "$GUEST/newer/usr/lib/cargo/bin/sudo"

cd "$GUEST/root"
echo 'deb [trusted=yes lang=none] file:/srv/packages ./' >etc/apt/sources.list
# As in a cloud's image, each machine gets these when it first boots.
rm -f etc/ssh/ssh_host_* etc/hostname etc/resolv.conf
true >etc/machine-id
mkdir -p etc/systemd/system/multi-user.target.wants
ln -s /usr/lib/systemd/system/systemd-networkd.service etc/systemd/system/multi-user.target.wants/
for timer in apt-daily apt-daily-upgrade; do ln -s /dev/null "etc/systemd/system/$timer.timer"; done
# cloud-init must ask no metadata service.
cat >etc/cloud/cloud.cfg.d/90-lab.cfg <<'CONFIG'
datasource_list: [NoCloud]
network: {config: disabled}
ssh_genkeytypes: []
apt: {preserve_sources_list: true}
locale: false
resize_rootfs: false
CONFIG
