"""A program in TypeScript, Python and Go, with only the files that `make dist` built."""

import shutil
import sys
import sysconfig
from pathlib import Path

import documented
import pytest
from job import new_project, refresh_and_destroy, vendor_dist
from lab.tools import NODE_MODULES, REPOSITORY, SEARCH_PATH, tool
from outside import VERSION, built, run

pytestmark = [pytest.mark.cli, pytest.mark.release]


def add_typescript_sdk(project):
    project.link_packages("@pulumi/command")
    project.shell(documented.NPM_INSTALL)
    run(NODE_MODULES / ".bin/tsc", cwd=project.project, environment={"PATH": SEARCH_PATH})


def add_python_sdk(project):
    venv = project.project / "venv"
    run(sys.executable, "-m", "venv", venv)
    (packages,) = venv.glob("lib/*/site-packages")
    for pinned in Path(sysconfig.get_path("purelib")).iterdir():
        if not pinned.name.startswith("pulumi_ssh") and not (packages / pinned.name).exists():
            (packages / pinned.name).symlink_to(pinned)
    project.shell(documented.PIP_INSTALL, first_on_path=[venv / "bin"])
    # The language host that set-up builds is too old to hear of the `virtualenv` option.
    project.environment["PULUMI_PYTHON_CMD"] = str(venv / "bin/python")


def add_go_sdk(project):
    shutil.rmtree(project.project / "vendor")
    shutil.copy(built("dist/pulumi-ssh-go-*", "dist"), project.project)
    # The CLI's library versions and compiler flags, so that Go's cache already holds Pulumi's SDK.
    for name in ("go.mod", "go.sum"):
        shutil.copy(REPOSITORY / "tools/pulumi" / name, project.project)
    project.shell("go mod edit -module packaged $(go list -f -droptool={{.ImportPath}} tool)")
    project.shell(documented.GO_INSTALL)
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


@pytest.mark.parametrize("language", ADD_SDK)
def test_a_program_needs_only_what_make_dist_built(lab, language):
    """In TypeScript and Python, the connection is pulumi-command's own object."""
    project = new_project(lab, language.lower())
    vendor_dist(project, REPOSITORY / "dist")
    ADD_SDK[language](project)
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
