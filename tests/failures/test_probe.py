"""`pulumi-resource-ssh probe`: the same code as waitForSsh, from a terminal."""

import json
import re

import pytest
from lab import in_background, wait_until
from lab.listener import says
from lab.proxies import SocksProxy
from lab.relay import Relay

STAGES = ["resolve", "connect", "banner", "key-exchange", "host-key", "login"]


def probe(workstation, connection, *more, **environment):
    """Each field becomes the option of the same name."""
    fields = workstation.using(connection)
    options = [
        f"--{re.sub('[A-Z]', lambda capital: f'-{capital[0].lower()}', name)}={value}"
        for name, value in fields.items()
        if name != "host"
    ]
    return workstation.run("probe", *options, *more, fields["host"], **environment)


def by_path(reachable, key, **changes):
    return reachable.connection(**{"privateKey": None, "privateKeyPath": str(key.path)} | changes)


def without_times(text):
    return re.sub(r" +[\d.]+ (m?s)$", r" <n> \1", text, flags=re.MULTILINE)


def test_help(builtin, snapshot):
    done = builtin.run("probe", "--help")
    assert done.returncode == 0
    assert "\n".join(line.rstrip() for line in done.stdout.splitlines()) == snapshot


def test_text_shows_each_stage(workstation, target, pinned):
    done = probe(workstation, by_path(target, target.key), "--command", "echo up")
    assert (done.returncode, target.host_key.fingerprint in done.stdout) == (0, True), done
    pinned(without_times(done.stdout).replace(target.host_key.public, "<key>"))


def test_text_shows_the_hop_and_stage_that_failed(lab, builtin, target, pinned):
    relay = Relay(lab, target)
    relay.refuse()
    builtin.ssh_config.write_text(f"Port {target.port}\nIdentityFile {target.key.path}\n")
    done = probe(builtin, {"host": f"root@{relay.address}"}, "-J", target.address)
    assert done.returncode == 3
    pinned(without_times(done.stdout))


def test_json_has_what_wait_for_ssh_returns(workstation, target):
    connection = by_path(target, target.key)
    done = probe(workstation, connection, "--json", "--command", "whoami")
    assert (done.returncode, done.stderr) == (0, "")
    report = json.loads(done.stdout)
    stages = report.pop("stages")
    assert [each["stage"] for each in stages][: len(STAGES)] == STAGES
    assert 0 < sum(each["seconds"] for each in stages) <= report.pop("elapsedSeconds") + 0.1
    assert report.pop("warnings") == []
    result = workstation.attempt(connection, until={"command": "whoami"})
    del result["elapsedSeconds"]
    assert report == result


@pytest.mark.parametrize(
    ("stage", "exit_code"),
    [
        ("input", 2),
        ("resolve", 3),
        ("connect", 3),
        ("banner", 3),
        ("key-exchange", 4),
        ("host-key", 4),
        ("login", 5),
        ("session", 6),
        ("check", 6),
    ],
)
def test_a_failure_has_its_exit_code_and_the_same_diagnosis(
    lab, workstation, target, hang_up, stage, exit_code
):
    relay = Relay(lab, target)
    if stage == "connect":
        relay.refuse()
    elif stage in {"banner", "key-exchange"}:
        relay.answer(
            says(b"HTTP/1.1 400\r\n" if stage == "banner" else b"SSH-2.0-x\r\n\0\0\0\0junk")
        )
    changes = {
        "input": {"host": "https://vm.test"},
        "resolve": {"host": "missing.test"},
        "host-key": {"hostKey": lab.key.fingerprint},
        "login": {"user": "stranger"},
    }
    connection = by_path(relay, target.key, **changes.get(stage, {}))
    command = hang_up if stage == "session" else "exit 7"
    message = workstation.failure(connection, until={"command": command})

    text = probe(workstation, connection, "--command", command)
    assert text.returncode == exit_code
    assert text.stderr.endswith(f"error: {message}\n")

    done = probe(workstation, connection, "--command", command, "--json")
    report = json.loads(done.stdout)
    assert (done.returncode, done.stderr, report["ready"]) == (exit_code, "", False)
    assert (report["error"]["stage"], report["error"]["message"]) == (stage, message)


@pytest.mark.parametrize(
    ("args", "named"),
    [
        ([], "HOST"),
        (["vm.test", "--bogus"], "--bogus"),
        (["vm.test", "--port=70000"], "port"),
        (["vm.test", "--per-dial-timeout=-1"], "timeout"),
        (["vm.test", "--per-dial-timeout=nan"], "timeout"),
    ],
)
def test_bad_usage_exits_2(builtin, args, named):
    done = builtin.run("probe", *args)
    assert (done.returncode, done.stdout) == (2, "")
    assert named.lower() in done.stderr.lower()


def test_an_alias_is_enough(builtin, target):
    config = builtin.home / ".ssh/config"
    config.parent.mkdir()
    config.write_text(f"Host app\nHostName {target.address}\n{target.ssh_config().read_text()}")
    done = builtin.run("probe", "app")
    assert done.returncode == 0, done.stderr
    assert f"root@{target.address}:{target.port}" in done.stdout


def test_secrets_come_from_the_environment_and_are_not_shown(lab, builtin, target):
    proxy = SocksProxy(lab, "me", "proxy-password")
    target.accounts.add("guest", password="open sesame")
    for output in ([], ["--json"]):
        done = probe(
            builtin,
            target.connection(user="guest", privateKey=None),
            *output,
            PULUMI_SSH_PASSWORD="open sesame",
            PULUMI_SSH_PROXY_URL=proxy.url("me", "proxy-password"),
        )
        assert done.returncode == 0, done
        assert not re.search("open sesame|proxy-password", done.stdout + done.stderr)
    assert len(proxy.requests) == 2


def test_it_keeps_trying_when_given_time(lab, builtin, target):
    relay = Relay(lab, target)
    relay.answer(says(then_closes=True))
    run = in_background(lambda: probe(builtin, by_path(relay, target.key), "-t", "60"))
    wait_until(lambda: relay.connections() > 2, "a third attempt")
    relay.forward()
    assert run.result().returncode == 0
    assert "closed before" in run.result().stderr
