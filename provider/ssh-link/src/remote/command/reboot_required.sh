# shellcheck shell=sh
# Prints `yes` or `no` for whether the distribution asks for a reboot. Anything else means that it cannot tell.

answer() { echo "$1"; exit; }

# Debian's flag, and SUSE's.
for flag in /run/reboot-required /var/run/reboot-required /run/reboot-needed; do [ ! -e $flag ] || answer yes; done

# Red Hat's tool has the same status for a yes and for an error, such as a mirror that is down.
for tool in needs-restarting 'dnf needs-restarting' 'dnf --disablerepo=* needs-restarting'; do
    has "${tool%% *}" || continue
    said=$(set -f; LC_ALL=C $tool -r 2>&1) && answer no
    case $said in *'Reboot is required'*) answer yes ;; esac
done

# A missing flag means no only where something would raise it.
for hook in /etc/kernel/postinst.d/unattended-upgrades /usr/share/update-notifier/notify-reboot-required /etc/zypp/needreboot; do
    [ ! -e $hook ] || answer no
done
printf %s "$said"
