"""`timeoutSeconds` holds for each step of getting ready, and the error names that number."""

import socket

import pytest
from lab import PluginError
from lab.hints import Hint
from lab.images import Shipping, docker_machine
from lab.site import Site


def test_a_shell_that_does_not_start(lab):
    site = Site(lab)
    site.machine.accounts.authorize(f'command="cat >/dev/null" {lab.key.public}')
    hint = Hint("check for a forced command")
    assert "did not start within 3 s" in hint.is_raised_by(site.command, "true", timeoutSeconds=3)
    site.machine.accounts.authorize(lab.key)
    site.command("true")


def test_a_sudo_that_stalls(lab):
    site = Site(lab)
    site.machine.install("sudo", "exec cat >/dev/null")
    inputs = site.as_app(create="true", sudo=True, timeoutSeconds=3)
    assert "limit is 3 s" in Hint("make `sudo true` quick").is_raised_by(site.command, **inputs)
    (site.machine.folder / "bin/sudo").unlink()
    site.machine.allow_sudo("app ALL=(ALL) NOPASSWD: ALL")
    site.command(**inputs)


def test_a_check_after_a_slow_login(lab):
    site = Site(lab, "gnu-bash")
    (site.machine.accounts.home() / ".bashrc").write_text("[ -e slept ] || sleep 2; touch slept")
    with pytest.raises(PluginError, match=r"timed out after (8|9) s"):
        site.command("true", until={"command": "false"}, timeoutSeconds=8)


def test_a_docker_that_accepts_and_never_answers(lab):
    shipping = Shipping(lab, docker_machine(lab, sshd=False).docker, lab.machine())
    shipping.build("one")
    with socket.socket(socket.AF_UNIX) as silent:
        silent.bind(path := str(lab.root / "silent.sock"))
        silent.listen()
        with pytest.raises(PluginError, match="Docker did not answer within 4 s"):
            shipping.create(docker={"socketPath": path}, timeoutSeconds=4)
