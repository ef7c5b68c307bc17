"""Following the hints about a connection's fields and about ssh_config."""

import os

import pytest
from lab.hints import Hint
from lab.proxies import SocksProxy
from lab.tools import SEARCH_PATH, tool

RELAY = "socat - TCP:%h:%p"
# The hint, the fields that bring it, and those that follow it. Each is a function of the host.
FIELDS = [
    (
        Hint("list only the bastions on the way"),
        lambda host: ({"jumpHosts": [host] * 17}, {"jumpHosts": [host]}),
    ),
    (
        Hint("put every bastion in `jumpHosts`"),
        lambda host: ({"proxy": host, "jumpHosts": [host]}, {"jumpHosts": [host, host]}),
    ),
    (
        Hint("set it on the connection or on the first jump host"),
        lambda host: (
            {"jumpHosts": [host, host | {"proxyCommand": RELAY}]},
            {"jumpHosts": [host | {"proxyCommand": RELAY}, host]},
        ),
    ),
    (
        Hint("keep one of them"),
        lambda _: ({"proxyCommand": RELAY, "proxyUrl": "socks5://x"}, {"proxyCommand": RELAY}),
    ),
    (Hint("give the {} in one place only"), lambda host: ({"host": f"{host['host']}:1"}, {})),
    (
        Hint("remove `client` to use the built-in one, which takes"),
        lambda _: ({"client": "openssh", "password": "x"}, {"password": "x"}),
    ),
    (Hint("check that this is the value that you meant"), lambda _: ({"user": "x" * 5000}, {})),
    (
        Hint("text that was read from a UTF-16 file"),
        lambda _: ({"user": "r\0o\0o\0t\0"}, {"user": "root"}),
    ),
    (
        Hint("write the value into the command yourself"),
        lambda _: ({"proxyCommand": f"{RELAY} # 100%"}, {"proxyCommand": f"{RELAY} # 100%%"}),
    ),
    (
        Hint("set `sshConfigPath` to an ssh_config file"),
        lambda _: ({"sshConfigPath": "~/missing"}, {"sshConfigPath": "none"}),
    ),
]
# The hint, a file that brings it, and the file after following it.
CONFIGS = [
    (Hint("write it like `Match host"), "Match hots vm", "Match host *.example.com user deploy"),
    (Hint("add the closing quote"), 'IdentityFile "~/my key', 'IdentityFile "~/my key"'),
    (Hint("give it a value on the same line"), "IdentityFile", "IdentityFile ~/key"),
    (
        Hint("put a path with spaces in double quotes"),
        "IdentityFile ~/my key",
        'IdentityFile "~/my key"',
    ),
    (Hint("use one of these values"), "AddressFamily ipv4", "AddressFamily inet"),
    (Hint("use a number from 1 to 65535"), "Port many", "Port {port}"),
    (Hint("use whole seconds"), "ConnectTimeout 1.5m", "ConnectTimeout 1m30s"),
    (
        Hint("move each line under the Host"),
        "".join(f"IdentityFile ~/key{n}\n" for n in range(101)),
        "".join(f"Host vm{n}\nIdentityFile ~/key{n}\n" for n in range(101)),
    ),
    (
        Hint("check that no file includes itself"),
        "Include {folder}/ssh_conf*",
        "Include {folder}/ssh_config.d/*",
    ),
    (
        Hint("narrow the Include to leave it out"),
        "Include {folder}/part-*",
        "Include {folder}/part-small",
    ),
    (
        Hint("write [user@]host[:port]"),
        "Host vm\nProxyJump gate gate",
        "Host vm\nProxyJump root@gate:{port},root@gate:{port}",
    ),
    (Hint("write %% for a percent sign"), "IdentityFile ~/100%", "IdentityFile ~/100%%"),
    (Hint("write a variable as"), "IdentityFile ${{HOME/key", "IdentityFile ${{HOME}}/key"),
    (
        Hint("set the variable where Pulumi runs"),
        "IdentityFile ${{KEYS}}/key",
        "IdentityFile ~/keys/key",
    ),
    (Hint("shorten the value"), "IdentityFile " + "%d" * 9000, "IdentityFile %d/key"),
    (
        Hint("correct the file, or set `sshConfigPath"),
        "Host *\nProxyJump gate",
        "Host vm\nProxyJump root@gate:{port}",
    ),
]


@pytest.mark.parametrize(("hint", "fields"), FIELDS, ids=[repr(hint) for hint, _ in FIELDS])
def test_a_field(follow, target, hint, fields):
    wrong, right = fields(target.connection())
    follow(hint, target.connection(**wrong), target.connection(**right))


def test_a_host_key(follow, target):
    right = target.connection(hostKey=target.host_key.fingerprint)
    follow(Hint("give a line of `ssh-keyscan` output"), target.connection(hostKey="yes"), right)


def test_a_proxys_url(lab, follow, target):
    url = SocksProxy(lab).url()
    wrong = target.connection(proxyUrl=url.removeprefix("socks5://"))
    follow(Hint("write it as socks5://host:port"), wrong, target.connection(proxyUrl=url))


def test_a_long_command(follow, machine):
    script = "true\n" * 30_000
    machine.install("long", script)
    hint, then = Hint("put a long script in a file on the host"), {"until": {"command": "long"}}
    follow(hint, machine.connection(), until={"command": script}, then=then)


@pytest.mark.parametrize(
    ("hint", "wrong", "right"), CONFIGS, ids=[repr(each[0]) for each in CONFIGS]
)
def test_ssh_config(builtin, follow, target, hint, wrong, right):
    def write(text):
        rest = f"\nHost *\n{target.ssh_config().read_text()}HostName {target.address}\n"
        builtin.ssh_config.write_text(text.format(port=target.port, folder=builtin.folder) + rest)

    (builtin.folder / "part-small").touch()
    (builtin.folder / "part-large").write_text("#" * (2 << 20))
    write(wrong)
    follow(hint, target.connection(host="vm", port=None), fix=lambda: write(right))


def test_what_only_ssh_honours(builtin, follow, target):
    builtin.ssh_config.write_text(f"Match exec true\nIdentityFile {target.key.path}\n")
    wrong = target.connection(privateKey=None)
    follow(Hint("which honours that"), wrong, wrong | {"client": "openssh"})


def test_an_option_that_ssh_does_not_know(builtin, follow, target):
    builtin.ssh_config.write_text("Colour blue\n")
    hint, connection = Hint("correct what it names"), target.connection(client="openssh")
    assert (
        "colour" in follow(hint, connection, fix=lambda: builtin.ssh_config.write_text("")).lower()
    )


@pytest.mark.parametrize(
    ("hint", "script"),
    [
        (Hint("install the OpenSSH client"), None),
        (Hint("check that the `ssh` on PATH is OpenSSH"), "echo Dropbear SSH client"),
        (
            Hint("needs OpenSSH 8.5 or later"),
            '[ "$1" = -G ] && exec {ssh} "$@"; echo Bad configuration option >&2',
        ),
    ],
    ids=repr,
)
def test_another_ssh_or_none(lab, builtin, follow, target, hint, script):
    folder = lab.folder("path")
    builtin.environment["PATH"] = f"{folder}:{SEARCH_PATH}" if script else str(folder)
    if script:
        (folder / "ssh").write_text(f"#!/bin/sh\n{script.format(ssh=tool('ssh'))}\n")
        os.chmod(folder / "ssh", 0o755)
    follow(hint, target.connection(client="openssh"), fix=builtin.environment.clear)


def test_a_slow_match_exec(builtin, follow, target):
    builtin.ssh_config.write_text('Match exec "sleep 2"\n')
    hint, connection = Hint("raise `timeoutSeconds`"), target.connection(client="openssh")
    follow(hint, connection, timeoutSeconds=1, then={"timeoutSeconds": 60})


@pytest.mark.long
def test_one_that_hangs(builtin, follow, target):
    builtin.ssh_config.write_text('Match exec "sleep 62"\n')
    hint, connection = Hint("a network file system that hangs"), target.connection(client="openssh")
    follow(hint, connection, fix=lambda: builtin.ssh_config.write_text(""))
