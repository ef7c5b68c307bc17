"""Mistakes in a connection's fields."""

import pytest
from lab.hints import Hint
from lab.proxies import SocksProxy
from lab.tools import SEARCH_PATH, tool

RELAY = "socat - TCP:%h:%p"
ONE_PLACE = Hint("give the {} in one place only")
MISSING_FILE = Hint("must be there on every machine")
MISSING_CONFIG = Hint("set `sshConfigPath` to an ssh_config file")
WRITE_IT_YOURSELF = Hint("write the value into the command yourself")
OPENSSH = {"client": "openssh"}
# The hint if the message needs one, the fields that are wrong, and those that are right.
FIELDS = {
    "host-empty": (None, {"host": " "}, {}),
    "host-url": (None, {"host": "https://vm.test"}, {}),
    "host-option": (None, {"host": "-oProxyCommand=x"}, {}),
    "host-with-password": (None, {"host": "root:hunter2@vm.test"}, {}),
    "host-is-a-command": (None, {"host": "ssh root@vm.test"}, {}),
    "port-clash": (ONE_PLACE, {"host": "vm.test:2222", "port": 22}, {}),
    "user-clash": (ONE_PLACE, {"host": "ubuntu@vm.test"}, {}),
    "user-too-long": (
        Hint("check that this is the value that you meant"),
        {"user": "x" * 5000},
        {},
    ),
    "user-in-utf-16": (Hint("text that was read from a UTF-16 file"), {"user": "r\0o\0o\0t\0"}, {}),
    "unknown-field": (None, {"usr": "root"}, {"user": "root"}),
    "unknown-client": (None, {"client": "putty"}, {"client": "builtin"}),
    "known-hosts-missing": (MISSING_FILE, {"knownHostsPath": "~/missing"}, {}),
    "known-hosts-missing-for-openssh": (
        MISSING_FILE,
        OPENSSH | {"knownHostsPath": "~/missing"},
        OPENSSH,
    ),
    "config-missing": (MISSING_CONFIG, {"sshConfigPath": "~/missing"}, {"sshConfigPath": "none"}),
    "config-missing-for-openssh": (
        MISSING_FILE,
        OPENSSH | {"sshConfigPath": "~/missing"},
        OPENSSH | {"sshConfigPath": "none"},
    ),
    "password-with-openssh": (
        Hint("remove `client` to use the built-in one, which takes"),
        OPENSSH | {"password": "hunter2"},
        {"password": "hunter2"},
    ),
    "two-proxies": (
        Hint("keep one of them"),
        {"proxyCommand": RELAY, "proxyUrl": "socks5://x"},
        {"proxyCommand": RELAY},
    ),
    "percent-in-proxy-command": (
        WRITE_IT_YOURSELF,
        {"proxyCommand": f"{RELAY} # 100%"},
        {"proxyCommand": f"{RELAY} # 100%%"},
    ),
    "user-in-proxy-command": (
        WRITE_IT_YOURSELF,
        {"user": "$(id)", "proxyCommand": "relay '%r'"},
        {"proxyCommand": RELAY},
    ),
}
# The same, as functions of a hop.
ROUTES = {
    "too-long": (
        Hint("list only the bastions on the way"),
        lambda hop: ({"jumpHosts": [hop] * 17}, {"jumpHosts": [hop]}),
    ),
    "two-routes": (
        Hint("put every bastion in `jumpHosts`"),
        lambda hop: ({"proxy": hop, "jumpHosts": [hop]}, {"jumpHosts": [hop, hop]}),
    ),
    "proxy-on-a-later-hop": (
        Hint("set it on the connection or on the first jump host"),
        lambda hop: (
            {"jumpHosts": [hop, hop | {"proxyCommand": RELAY}]},
            {"jumpHosts": [hop | {"proxyCommand": RELAY}, hop]},
        ),
    ),
}
# The hint, and what the `ssh` on the PATH does.
PROGRAMS = {
    "none": (Hint("install the OpenSSH client"), None),
    "dropbear": (Hint("check that the `ssh` on PATH is OpenSSH"), "echo Dropbear SSH client"),
    "old": (
        Hint("needs OpenSSH 8.5 or later"),
        '[ "$1" = -G ] && exec {ssh} "$@"; echo Bad configuration option >&2',
    ),
}


@pytest.mark.parametrize("fault", FIELDS)
def test_a_field(follow, target, fault):
    (hint, wrong, right), before = FIELDS[fault], target.sshd.connections()

    def nothing_was_dialled():
        # known_hosts is read when there is a key to look up.
        assert target.sshd.connections() == before or "knownHostsPath" in wrong

    follow(hint, target.connection(**wrong), target.connection(**right), fix=nothing_was_dialled)


@pytest.mark.parametrize("fault", ROUTES)
def test_a_route(follow, target, fault):
    hint, fields = ROUTES[fault]
    follow(hint, *(target.connection(**each) for each in fields(target.connection())))


def test_a_host_key(follow, target):
    wrong, right = (
        target.connection(hostKey=each) for each in ("not a key", target.host_key.fingerprint)
    )
    follow(Hint("give a line of `ssh-keyscan` output"), wrong, right)


@pytest.mark.parametrize("url", ["https://proxy.test", "proxy.test:1080"])
def test_a_proxys_url(lab, follow, target, url):
    wrong, right = (target.connection(proxyUrl=each) for each in (url, SocksProxy(lab).url()))
    follow(Hint("write it as socks5://host:port"), wrong, right)


def test_a_long_command(follow, machine):
    script = "true\n" * 30_000
    machine.install("long", script)
    hint, then = Hint("put a long script in a file on the host"), {"until": {"command": "long"}}
    follow(hint, machine.connection(), until={"command": script}, then=then)


@pytest.mark.parametrize("fault", PROGRAMS)
def test_another_ssh_or_none(lab, builtin, follow, target, fault):
    (hint, script), folder = PROGRAMS[fault], lab.folder("path")
    builtin.environment["PATH"] = f"{folder}:{SEARCH_PATH}" if script else str(folder)
    if script:
        (folder / "ssh").write_text(f"#!/bin/sh\n{script.format(ssh=tool('ssh'))}\n")
        (folder / "ssh").chmod(0o755)
    follow(hint, target.connection(**OPENSSH), fix=builtin.environment.clear)
