"""A program in each language, installed the way users install it."""

import hashlib
import json
import shutil
import sys
import sysconfig
from pathlib import Path

import pytest
from lab.site import mode, read_tree, write_tree
from lab.tools import NODE_MODULES, REPOSITORY, SEARCH_PATH, tool
from outside import VERSION, Project, built, run


def add_typescript_sdk(project, command):
    # Links to the pinned packages stand in for the registry.
    others = ["@pulumi/pulumi", "@pulumi/docker", "@pulumi/command", "@types/node"]
    links = {name: f"file:{NODE_MODULES / name}" for name in others}
    (project.project / "package.json").write_text(json.dumps({"dependencies": links}))
    project.shell(command)
    run(NODE_MODULES / ".bin/tsc", cwd=project.project, environment={"PATH": SEARCH_PATH})


def add_python_sdk(project, command):
    venv = project.project / "venv"
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    (packages,) = venv.glob("lib/*/site-packages")
    for pinned in Path(sysconfig.get_path("purelib")).iterdir():
        if not pinned.name.startswith("pulumi_ssh"):
            (packages / pinned.name).symlink_to(pinned)
    project.shell(f"venv/bin/python -m {command}")
    # The language host that set-up builds is too old to hear of the `virtualenv` option.
    project.environment["PULUMI_PYTHON_CMD"] = str(venv / "bin/python")


def add_go_sdk(project, command):
    # The CLI's library versions and compiler flags, so that Go's cache already holds Pulumi's SDK.
    for name in ("go.mod", "go.sum"):
        shutil.copy(REPOSITORY / "tools/pulumi" / name, project.project)
    project.shell("go mod edit -module packaged")
    project.shell(command)
    project.shell(
        '"$GO_QUICK" "$PWD" build -ldflags "-s -w" -o program .',
        GO_QUICK=str(REPOSITORY / "tools/setup/go-quick.sh"),
    )
    # The language host that set-up builds is too old to hear of `binary`, and runs `go build -o`.
    shim = project.folder / "go"
    shim.write_text(
        f'#!/bin/sh\n[ "$1" = build ] && exec install program "$3"\nexec "{tool("go")}" "$@"\n'
    )
    shim.chmod(0o755)
    project.environment |= {"PATH": f"{project.folder}:{SEARCH_PATH}", "GOPROXY": "off"}


ADD_SDK = {"TypeScript": add_typescript_sdk, "Python": add_python_sdk, "Go": add_go_sdk}


def new_project(lab, language):
    project = Project(lab, language)
    write_tree(project.project / "site", {"page": "page\n", "page.map": "excluded"})
    return project


def in_home(host):
    home = read_tree(host.accounts.home())
    return {name: text for name, text in home.items() if not name.startswith(".")}


def assert_copied_and_gathered(project, host):
    gathered = "page\nnote\ninput\n"
    assert in_home(host) == {"site/page": "page\n", "note": "note\n", "gathered": gathered}
    assert mode(host.accounts.home() / "note") == 0o600
    secrets = {"gathered": gathered, "noteDigest": hashlib.sha256(b"note\n").hexdigest()}
    shown = json.loads(project.run("stack", "output", "--json", "--show-secrets").output)
    assert {name: shown[name] for name in secrets} == secrets
    assert all("ciphertext" in project.outputs()[name] for name in secrets)


def refresh_and_destroy(project, host):
    """Checks, from the machine's side, that each operation reached it and its Docker daemon."""
    assert_copied_and_gathered(project, host)
    assert host.docker.request("GET", "/volumes/packaged")[0] == 200
    logins = host.sshd.logins()
    project.run("refresh", "--expect-no-changes")
    assert host.sshd.logins() > logins
    project.run("destroy")
    assert host.docker.request("GET", "/volumes/packaged")[0] == 404
    assert in_home(host) == {}
    assert project.resources() == []


@pytest.mark.parametrize("language", ADD_SDK)
def test_a_program_needs_only_what_make_dist_built(lab, language):
    """In TypeScript and Python, the connection is pulumi-command's own object."""
    project = new_project(lab, language.lower())
    ADD_SDK[language](project, project.make_install()[language])
    host, bastion = lab.machine(sshd=False, docker=True), lab.machine()
    project.settings = {"host": host.connection(), "bastion": bastion.connection()}

    up = project.start("up")
    up.wait_for("caught: ")
    host.sshd.start()
    up.finish()

    outputs = project.outputs()
    assert outputs["ready"] is True
    assert outputs["failures"] >= 1
    assert outputs["hostKey"] == host.host_key.public
    providers = [each for each in project.resources() if each["type"] == "pulumi:providers:ssh"]
    assert {each["inputs"]["version"] for each in providers} == {VERSION}
    assert lab.key.private.splitlines()[1] not in project.state_text()

    bastion_logins = bastion.sshd.logins()
    refresh_and_destroy(project, host)
    assert bastion.sshd.logins() > bastion_logins


def test_cargo_install_and_pulumi_package_add_are_enough_for_yaml(lab):
    plugin = built(".tools/cargo-install/bin/pulumi-resource-ssh", "cargo-install")
    project = new_project(lab, "yaml")
    project.environment["PATH"] = f"{plugin.parent}:{SEARCH_PATH}"
    project.environment["PULUMI_DISABLE_REGISTRY_RESOLVE"] = "true"
    del project.environment["PULUMI_IGNORE_AMBIENT_PLUGINS"]
    host = lab.machine(docker=True)

    # By path: for a bare name that is not installed, Pulumi asks its registry and not the PATH.
    project.run("package", "add", str(plugin))
    (declaration,) = project.project.glob("sdks/ssh/*.yaml")
    assert f"version: {VERSION}" in declaration.read_text()

    settings = {"host": host.address, "port": host.port, "keyPath": lab.key.path}
    project.run("up", *(f"--config={name}={value}" for name, value in settings.items()))
    assert project.outputs()["hostKey"] == host.host_key.public
    refresh_and_destroy(project, host)
