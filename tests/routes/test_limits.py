"""Nothing endless or oversized is read to its end. docs/troubleshooting.md lists the limits."""

import os

import pytest
from lab.listener import repeats
from lab.relay import Relay

KIB = 1024


@pytest.fixture
def folder(lab):
    return lab.folder("files")


def test_an_include_loop_is_refused(workstation, target):
    workstation.ssh_config.write_text(f"Include {workstation.ssh_config}\n" * 2)
    message = workstation.failure(target.connection())
    assert "include" in message.lower()
    assert str(workstation.ssh_config) in message


def test_a_config_is_read_up_to_1_mib(workstation, target):
    workstation.ssh_config.write_text(("#" * (KIB - 1) + "\n") * KIB)
    assert workstation.attempt(target.connection())["ready"]
    workstation.ssh_config.write_text(("#" * (KIB - 1) + "\n") * (KIB + 1))
    message = workstation.failure(target.connection())
    assert "1 MiB" in message
    assert str(workstation.ssh_config) in message


def test_a_key_is_read_up_to_64_kib(workstation, target, folder):
    key = folder / "key"
    key.touch(mode=0o600)
    key.write_text(target.key.private.ljust(64 * KIB + 1, "\n"))
    for field, value in (("privateKeyPath", str(key)), ("privateKey", key.read_text())):
        message = workstation.failure(target.connection(**{"privateKey": None, field: value}))
        assert field in message
        assert "64 KiB" in message
    largest = target.key.private.ljust(64 * KIB, "\n")
    assert workstation.attempt(target.connection(privateKey=largest))["ready"]


@pytest.mark.parametrize("field", ["privateKeyPath", "sshConfigPath", "knownHostsPath"])
def test_a_path_that_is_no_file_is_refused(workstation, target, folder, field):
    os.mkfifo(folder / "pipe")
    key = {"privateKey": None} if field == "privateKeyPath" else {}
    for path in (folder, folder / "missing", folder / "pipe", "/dev/zero"):
        connection = target.connection(**key, **{field: str(path)}, perDialTimeout=2)
        assert field in workstation.failure(connection)


@pytest.mark.parametrize("text", [b"x" * KIB, b"not yet\r\n" * 100], ids=["one-line", "lines"])
def test_an_endless_banner_is_cut_off(lab, workstation, target, text):
    relay = Relay(lab, target)
    relay.answer(repeats(text))
    message = workstation.failure(relay.connection(perDialTimeout=0))
    assert "(banner)" in message
    assert len(message) < 2 * KIB


def test_an_endless_answer_from_a_proxy_is_cut_off(lab, workstation, target):
    relay = Relay(lab, target)
    relay.answer(repeats(b"HTTP/1.1 200 OK\r\n" * 100))
    url = f"http://{relay.address}:{relay.port}"
    assert len(workstation.failure(target.connection(proxyUrl=url, perDialTimeout=0))) < 2 * KIB


def test_64_kib_of_a_commands_output_are_kept(workstation, target):
    result = workstation.attempt(target.connection(), until={"command": "yes | head -c 1000000"})
    assert result["stdout"] == "y\n" * (32 * KIB)


def test_a_flood_on_stderr_is_quoted_briefly(workstation, target):
    flood = "sh -c 'yes oops | head -c 1000000 >&2; exit 1'"
    for message in (
        workstation.failure(target.connection(), until={"command": flood}),
        workstation.failure(target.connection(proxyCommand=flood)),
    ):
        assert "oops" in message
        assert len(message) < 2 * KIB


def test_a_command_that_prints_for_ever_meets_the_deadline(workstation, target):
    message = workstation.failure(target.connection(), until={"command": "yes"}, timeoutSeconds=3)
    assert message.startswith("timed out")
