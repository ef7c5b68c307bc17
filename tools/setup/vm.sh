#!/usr/bin/env bash
# Unpacks qemu and the guest's kernel into .tools/vm.
# shellcheck source=tools/setup/apt.sh
source "$(dirname "$0")/apt.sh"

VM=$TOOLS/vm
PACKAGES=(qemu-system-x86 qemu-system-common qemu-system-data seabios)

[[ $(dpkg --print-architecture) == amd64 ]] || lack "an amd64 processor, which the guest under qemu is set up for."
installed mke2fs >/dev/null || lack "mke2fs. Install e2fsprogs."
refresh_debian_lists qemu
rm -rf "$VM"
mapfile -t libraries < <(absent_dependencies "${PACKAGES[@]}" | grep '^lib')
unpack_packages "$VM/tools" "${PACKAGES[@]}" "${libraries[@]}"
BIN=$VM wrap qemu "export LD_LIBRARY_PATH=\"$(library_path "$VM/tools")\" QEMU_MODULE_DIR=\"$VM/tools/usr/lib/x86_64-linux-gnu/qemu\"" \
    "exec \"$VM/tools/usr/bin/qemu-system-x86_64\" -L \"$VM/tools/usr/share/qemu\" -L \"$VM/tools/usr/share/seabios\" \"\$@\""

dpkg -x "$TOOLS"/guest/kernel/*.deb "$VM/modules"
mv "$VM"/modules/boot/vmlinuz-* "$VM/vmlinuz"
# Installing would list the modules. The guest's own depmod does it here, in mounts that end with it.
# shellcheck disable=SC2016 # The inner shell expands these.
unshare --mount sh -c 'mount --bind "$1" "$2/mnt" && chroot "$2" depmod --basedir /mnt/usr "$3"' sh \
    "$VM/modules" "$TOOLS/guest/root" "$(basename "$VM"/modules/usr/lib/modules/*)"
