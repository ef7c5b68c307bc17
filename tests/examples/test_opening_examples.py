"""The whole programs with which the manual's pages start."""

import shutil

import pytest
from lab.images import app_layers, load_image
from lab.site import mode, read_tree, write_tree
from lab.tools import REPOSITORY

pytestmark = [pytest.mark.cli, pytest.mark.scenario]

MANUAL = REPOSITORY / "examples/manual"


def page_stack(lab, machine, page):
    stack = lab.stack("examples/docker-typescript")
    shutil.copy(MANUAL / f"{page}.ts", stack.project / "index.ts")
    write_tree(stack.project / "site", {"page": "page\n", ".git/HEAD": "excluded"})
    plain = {"host": f"root@{machine.address}:{machine.port}", "hostKey": machine.host_key.public}
    secret = {"privateKey": lab.key.private, "token": "a token"}
    flags = [f"--plaintext={name}={value}" for name, value in plain.items()]
    stack.run("config", "set-all", *flags, *(f"--secret={n}={v}" for n, v in secret.items()))
    return stack


def test_each_page_starts_with_a_program_that_works(lab):
    machine, local = lab.machine(docker=True), lab.machine(sshd=False, docker=True).docker
    load_image(local, "app:dev", app_layers("1"), config={"Cmd": ["sleep", "100000"]})
    outputs = {}
    for example in MANUAL.iterdir():
        assert example.read_text() in (REPOSITORY / f"docs/{example.stem}.md").read_text()
        stack = page_stack(lab, machine, example.stem)
        stack.run("up", "--skip-preview", environment={"DOCKER_HOST": f"unix://{local.path}"})
        outputs |= stack.outputs()

    home = machine.accounts.home()
    assert outputs["printed"] == (home / "greeting.txt").read_text()
    assert outputs["login"] == f"root at {machine.address}, port {machine.port}"
    assert outputs["fingerprint"].startswith("SHA256:")
    files = {"settings.env": "PORT=8080\n", "site/page": "page\n", "token": "a token"}
    assert (read_tree(home / "app"), mode(home / "app/token")) == (files, 0o600)
    assert set(machine.docker.containers()) == {"app", outputs["containerName"]}
