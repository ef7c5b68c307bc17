"""Two machines on a network of their own, for real routes and firewall rules."""

import json
import subprocess
from typing import Any

from .lab import Lab
from .tools import HOST_PACKAGES, plugin_binary, tool

ADDRESSES = {"runner": ("10.77.0.1", "fe80::1"), "host": ("10.77.0.2", "fe80::2")}


class Network:
    """`runner` runs the plugin, and reaches `host` over its interface `wire`. sshd is stopped."""

    def __init__(self, lab: Lab) -> None:
        self.runner, self.host = (lab.machine(sshd=False, own_network=True) for _ in range(2))
        self.host.sshd.address = ADDRESSES["host"][0]
        # Made from inside one namespace, so that neither end ever shows on this computer.
        pair = ["wire", "type", "veth", "peer", "wire", "netns", str(self.host.sandbox.init)]
        inside = [tool("nsenter"), f"--target={self.runner.sandbox.init}", "--net"]
        subprocess.run([*inside, tool("ip"), "link", "add", *pair], check=True)
        for machine, (v4, v6) in zip((self.runner, self.host), ADDRESSES.values(), strict=True):
            steps = ["link set lo up", "link set wire up", f"address add {v4}/24 dev wire"]
            steps += [f"address add {v6}/64 dev wire nodad"]
            machine.sandbox.run("ip", "-batch", "-", stdin="\n".join(steps).encode())

    def ufw(self, *rule: str) -> None:
        """Gives the host's real ufw a rule, and turns it on."""
        sandbox = self.host.sandbox
        if not sandbox.path("/etc/ufw/user.rules").exists():
            self.host.add_packages()
            # What installing does, but without kernel settings or modules.
            setup = f"""cp -r {HOST_PACKAGES}/etc/ufw {HOST_PACKAGES}/etc/default /etc
                cp /usr/share/ufw/iptables/*.rules /usr/share/ufw/ufw.conf /etc/ufw
                sed -i '/^IPT_SYSCTL=/d; /^IPT_MODULES=/d' /etc/default/ufw"""
            sandbox.run("sh", "-ec", setup)
        sandbox.run("ufw", *rule)
        sandbox.run("ufw", "--force", "enable")

    def probe(self, *options: str, host: str | None = None) -> dict[str, Any]:
        """The JSON report of `probe` on the runner."""
        login = ["-F", "none", "-i", self.host.key.path, "-p", str(self.host.port)]
        command = [plugin_binary(), "probe", "--json", *login, *options, host or self.host.address]
        return dict(json.loads(self.runner.sandbox.attempt(*command).stdout))
