# shellcheck shell=sh disable=SC2013,SC2164
# Prints what `cloud-init status` says, the files that it goes by, and whether the host is about to go down. These lines are
# joined into one, so each is a whole command.

cd /run/cloud-init 2>/dev/null || cd /var/run/cloud-init 2>/dev/null || cd /dev
# That command starts Python, which slows a small VM's boot, so it runs only where the files do not tell.
is_clean() { grep -qs '"errors": *\[\]' result.json; }
has_died() { systemctl is-failed -q cloud-init-local cloud-init cloud-init-network cloud-init-main cloud-config cloud-final; }
is_midway() { [ -e status.json ] && [ ! -e result.json ] && [ ! -e disabled ] && [ ! -e /etc/cloud/cloud-init.disabled ]; }
{ is_clean || { is_midway && ! has_died; }; } >/dev/null 2>&1 || cloud-init status --long
status=$?

# For `power_state`, it leaves a copy of itself behind. That runs `shutdown` once the original has written its result and ended.
is_left() { for file in $(grep -lsx cloud-init /proc/[0-9]*/comm); do grep -qs -e --all-stages -e modules "${file%comm}cmdline" && return; done; false; }
# Five minutes is when systemd starts to turn logins away. A later shutdown may only limit the VM's life.
is_due() { due=$(grep -s ^USEC= /run/systemd/shutdown/scheduled) && due=${due#*=} && [ $((due / 1000000 - $(date +%s))) -lt 300 ]; }
is_stopping() { [ "$(logind get-property PreparingForShutdown)" = 'b true' ] || [ "$(systemctl is-system-running)" = stopping ]; }
files=$(echo *) result=$(cat result.json 2>/dev/null || cat status.json 2>/dev/null)
is_midway || ! { is_left || is_due || is_stopping; } 2>/dev/null || files="$files going-down"
printf '\n%s%s\n%s\n' 'pulumi-ssh files: ' "$files" "$result"
exit $status
