#!/bin/sh
# Usage: nspawn.sh FOLDER GUEST_TOOLS
# Process 1 of new namespaces, around one guest. When standard input closes it exits, and the kernel ends the guest.
set -eu
[ $$ = 1 ]
folder=$1 guest=$2
lab=${folder%/*}

mount -t tmpfs -o mode=755 tmpfs /run
mkdir "$folder/root" "$folder/work"
# `volatile` makes a `sync` in the guest free, since no test of this kind of guest cuts the power.
mount -t overlay -o "lowerdir=$guest/root,upperdir=$folder/disk,workdir=$folder/work,volatile" overlay "$folder/root"

# systemd gets a cgroup of its own, and sees no other.
cgroup=$(findmnt --first-only --noheadings --output TARGET --types cgroup2)/${lab##*/}/${folder##*/}
mkdir -p "$cgroup"
mount --bind "$cgroup" /sys/fs/cgroup

# One link, with no route out.
ip netns add guest
ip link add uplink type veth peer wire netns guest
ip address add 10.77.0.1/24 dev uplink
ip link set uplink up
socat "UNIX-LISTEN:$folder/ssh.sock,fork" TCP:10.77.0.2:22,nodelay,connect-timeout=1 2>/dev/null &

export LD_LIBRARY_PATH SYSTEMD_NSPAWN_UNIFIED_HIERARCHY=1 SYSTEMD_NSPAWN_LOCK=0
LD_LIBRARY_PATH=$(find "$guest/tools" -name 'lib*.so*' -printf '%h\n' | sort -u | paste -sd:)
# The capabilities and system calls are those that Docker needs.
boot() {
    mkdir "/sys/fs/cgroup/$1"
    # shellcheck disable=SC2016 # The inner shell expands these.
    sh -c 'echo $$ >"$0/cgroup.procs" && exec "$@"' "/sys/fs/cgroup/$1" unshare --cgroup --pid --fork --mount-proc \
        sh -c 'mount --bind "$0" /sys/fs/cgroup && exec "$@"' "/sys/fs/cgroup/$1" \
        "$guest/tools/usr/bin/systemd-nspawn" --quiet --boot --directory "$folder/root" --machine guest --register=no --keep-unit \
        --network-namespace-path /run/netns/guest --resolv-conf off --timezone off --link-journal no \
        --capability CAP_NET_ADMIN,CAP_BPF --system-call-filter "add_key keyctl bpf" --console read-only
}
(
    # It asks for a reboot with this status.
    status=133 boots=0
    while [ $status = 133 ]; do
        status=0 boots=$((boots + 1))
        boot "boot-$boots" || status=$?
    done
) >&2 </dev/null &

echo started
cat >/dev/null
