"""Mistakes in ssh_config."""

import pytest
from lab.hints import Hint

JUMP = "root@gate:{port}"
# The hint, a file that brings it, and the file after following it.
CONFIGS = {
    "match": (
        Hint("write it like `Match host"),
        "Match hots vm",
        "Match host *.example.com user deploy",
    ),
    "open-quote": (
        Hint("add the closing quote"),
        'IdentityFile "~/my key',
        'IdentityFile "~/my key"',
    ),
    "no-value": (Hint("give it a value on the same line"), "IdentityFile", "IdentityFile ~/key"),
    "space": (
        Hint("put a path with spaces in double quotes"),
        "IdentityFile ~/my key",
        'IdentityFile "~/my key"',
    ),
    "unknown-value": (Hint("use one of these values"), "AddressFamily ipv4", "AddressFamily inet"),
    "port": (Hint("use a number from 1 to 65535"), "Host *\n  Port many", "Port {port}"),
    "time": (Hint("use whole seconds"), "ConnectTimeout 1.5m", "ConnectTimeout 1m30s"),
    "too-many-keys": (
        Hint("move each line under the Host"),
        "".join(f"IdentityFile ~/key{n}\n" for n in range(101)),
        "".join(f"Host vm{n}\nIdentityFile ~/key{n}\n" for n in range(101)),
    ),
    "oversized": (Hint("set `sshConfigPath` to an ssh_config file"), "#" * (2 << 20), ""),
    "include-loop": (
        Hint("check that no file includes itself"),
        "Include {folder}/ssh_conf*",
        "Include {folder}/ssh_config.d/*",
    ),
    "include-oversized": (
        Hint("narrow the Include to leave it out"),
        "Include {folder}/part-*",
        "Include {folder}/part-small",
    ),
    "jump": (
        Hint("write [user@]host[:port]"),
        "Host vm\nProxyJump gate gate",
        f"Host vm\nProxyJump {JUMP},{JUMP}",
    ),
    "jump-loop": (
        Hint("correct the file, or set `sshConfigPath"),
        "Host *\nProxyJump gate",
        f"Host vm\nProxyJump {JUMP}",
    ),
    "percent": (Hint("write %% for a percent sign"), "IdentityFile ~/100%", "IdentityFile ~/100%%"),
    "open-variable": (
        Hint("write a variable as"),
        "IdentityFile ${{HOME/key",
        "IdentityFile ${{HOME}}/key",
    ),
    "unset-variable": (
        Hint("set the variable where Pulumi runs"),
        "IdentityFile ${{KEYS}}/key",
        "IdentityFile ~/keys/key",
    ),
    "too-long": (Hint("shorten the value"), "IdentityFile " + "%d" * 9000, "IdentityFile %d/key"),
}


@pytest.mark.parametrize("fault", CONFIGS)
def test_a_line(builtin, follow, target, fault):
    hint, wrong, right = CONFIGS[fault]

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
    message = follow(hint, connection, fix=lambda: builtin.ssh_config.write_text(""), pin=False)
    assert "colour" in message.lower()


def test_a_slow_match_exec(builtin, follow, target):
    builtin.ssh_config.write_text('Match exec "sleep 2"\n')
    hint, connection = Hint("raise `timeoutSeconds`"), target.connection(client="openssh")
    follow(hint, connection, timeoutSeconds=1, then={"timeoutSeconds": 60}, pin=False)


@pytest.mark.long
def test_one_that_hangs(builtin, follow, target):
    builtin.ssh_config.write_text('Match exec "sleep 62"\n')
    hint, connection = Hint("a network file system that hangs"), target.connection(client="openssh")
    follow(hint, connection, fix=lambda: builtin.ssh_config.write_text(""), pin=False)
