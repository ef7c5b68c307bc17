import * as pulumi from "@pulumi/pulumi";
import * as ssh from "pulumi-ssh";

type Host = { connection: ssh.types.input.ConnectionArgs; machine?: pulumi.Input<string> };

export function systemdService(host: Host) {
    const activate = `set -e
        systemctl enable /opt/app/app.service
        systemctl daemon-reload
        systemctl reset-failed app # A release that crashed may have used up the start limit.
        run() { systemctl show --value --property InvocationID app; }
        # A restart succeeds even if the program dies at once. So the same run has to be alive 5 seconds later.
        systemctl restart app && first=$(run) && sleep 5 && systemctl -q is-active app && [ "$(run)" = "$first" ] && exit
        journalctl --unit app --lines 20 --output cat >&2
        systemctl stop app && systemctl disable app # After a first release, there is nothing to go back to.
        exit 1`;
    const app = new ssh.SshDirectory("app", { ...host, sudo: true, source: "./service", path: "/opt/app", activate });
    const stop = { create: "true", delete: "systemctl stop app && systemctl disable app" };
    new ssh.SshCommand("stop-app", { ...host, sudo: true, ...stop }, { dependsOn: app });
}

export function nginxConfig(host: Host) {
    const activate = `set -e
        nginx -t
        systemctl start nginx
        worker() { pgrep --newest --parent "$(cat /run/nginx.pid)"; }
        before=$(worker)
        systemctl reload nginx
        # A reload only sends a signal. nginx has taken the config once it has new workers.
        for _ in $(seq 10); do sleep 1; [ "$(worker)" = "$before" ] || exit 0; done
        tail -n 5 /var/log/nginx/error.log >&2
        exit 1`;
    new ssh.SshFile("nginx", { ...host, sudo: true, source: "./app.conf", path: "/etc/nginx/conf.d/app.conf", activate });
}
