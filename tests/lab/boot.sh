#!/bin/sh
# Usage: boot.sh FOLDER DOCKER_CLIENT
# Process 1 of a machine, in new namespaces. When standard input closes it exits,
# and the kernel ends the machine's processes and drops its mounts.
set -eu
[ $$ = 1 ]
folder=$1
# BusyBox starts several times as fast as the usual tools.
PATH=$folder/bin

mount -t tmpfs -o mode=755 tmpfs /run
mkdir /run/sshd /run/lab

# dockerd writes to /etc, containerd to /opt, and the plugin keeps its journal in /var.
for name in etc opt var/lib var/tmp; do
    [ -d "/$name" ] || continue
    layer=/run/lab/${name#*/}
    mkdir "$layer" "$layer.work"
    mount -t overlay -o "lowerdir=/$name,upperdir=$layer,workdir=$layer.work" overlay "/$name"
done
chmod 1777 /var/tmp
mkdir -p /etc/docker /etc/pam.d
mount -t tmpfs tmpfs /etc/docker
for name in passwd shadow group pam.d; do
    mount --bind "$folder/etc/$name" "/etc/$name"
done

# Ordinary users may be unable to enter the checkout.
touch /run/lab/docker
mount --bind "$2" /run/lab/docker

echo booted
cat >/dev/null
