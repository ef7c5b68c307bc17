"""Each way to install that the docs give, typed as it stands there, and then the whole job."""

import os
import re
import shutil
from pathlib import Path

import documented
import pytest
from job import new_project, refresh_and_destroy, vendor_dist
from lab import quickstart
from lab.images import app_layers, images_on, load_image
from lab.pages import PAGES, blocks
from lab.tools import CONDA, REPOSITORY, SEARCH_PATH, tool
from outside import VERSION, Project, run

pytestmark = [pytest.mark.cli, pytest.mark.release]

INSTALLS = re.compile(
    r"(make (install|dist)|cargo|npm|pip|go|tar|pulumi (install|plugin|package))\b"
)
CRATES = ("pulumi-rpc", "ssh-link", "pulumi-resource-ssh")


def test_the_docs_give_exactly_the_commands_that_are_run_here():
    scripts = [code for page in PAGES for kind, code in blocks(page.read_text()) if kind == "sh"]
    workflow = (REPOSITORY / "examples/github-actions/pulumi-up.yml").read_text()
    lines = "".join(scripts).splitlines() + re.findall(r"run: (.*)", workflow)
    assert set(filter(INSTALLS.match, lines)) == set("\n".join(documented.ALL).split("\n")) - {""}


@pytest.fixture
def checkout(lab):
    """The working tree as a new clone, with the compiled crates of this one to save time."""
    folder = lab.folder(lab.root.name)
    listed = run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=REPOSITORY)
    files = [name for name in listed.splitlines() if (REPOSITORY / name).exists()]
    run("cp", "--archive", "--parents", *files, "target/release", folder, cwd=REPOSITORY)
    # Cargo also compiles again if a folder is newer than its last build.
    for parent in {parent for name in files for parent in Path(name).parents}:
        shutil.copystat(REPOSITORY / parent, folder / parent)
    return folder


def scripts(lab, **lines):
    folder = lab.folder("scripts")
    for name, line in lines.items():
        (folder / name).write_text(f"#!/bin/sh\n{line}\n")
        (folder / name).chmod(0o755)
    return folder


def make_with_rust_alone(lab, project, checkout, command):
    others = ("go", "node", "npm", "python3", "pip", "curl", "apt-get", "micromamba", "conda")
    broken = scripts(lab, **dict.fromkeys(others, f'echo "$0" >>{checkout}/used; exit 1'))
    printed = project.shell(command, cwd=checkout, first_on_path=[broken, CONDA / "rust/bin"])
    assert not (checkout / "used").exists()
    return printed


def do_the_whole_job(lab, project):
    host, local = lab.machine(docker=True), lab.machine(sshd=False, docker=True).docker
    image = load_image(local, "app:dev", app_layers("1"), config={"Cmd": ["sleep", "100000"]})
    project.environment["DOCKER_HOST"] = f"unix://{local.path}"

    settings = {"host": host.address, "port": host.port, "keyPath": lab.key.path}
    project.run("up", *(f"--config={name}={value}" for name, value in settings.items()))
    assert project.outputs()["hostKey"] == host.host_key.public
    assert "ciphertext" in project.outputs()["socksUrl"]
    app = host.docker.get("/containers/app/json")
    assert (app["Image"], app["State"]["Running"]) == (image, True)
    refresh_and_destroy(project, host)
    assert (host.docker.containers(), images_on(host.docker)) == ({}, [])


@pytest.mark.timeout(1800)
def test_make_install_and_the_command_that_it_prints_are_enough_for_java(lab, checkout):
    project = new_project(lab, "java")
    pom = (REPOSITORY / "examples/docker-java/pom.xml").read_text()
    (project.project / "pom.xml").write_text(pom.replace("app.App", "packaged.App"))
    project.add_docker_plugin(re.search(r">docker</artifactId>\s*<version>(.*)<", pom)[1])

    printed = make_with_rust_alone(lab, project, checkout, documented.MAKE_INSTALL)
    assert printed.splitlines()[-1].strip() == documented.PACKAGE_ADD
    (folder,) = re.findall(r"(?m)^  (/.*)$", printed)
    assert VERSION in run(f"{folder}/pulumi-resource-ssh", "--version")

    project.shell(documented.PACKAGE_ADD)
    do_the_whole_job(lab, project)


# It compiles the plugin, on two cores that the other tests share.
@pytest.mark.timeout(1800)
def test_cargo_install_from_a_git_url_is_enough_for_yaml(lab, checkout):
    project, installed = new_project(lab, "yaml"), lab.folder("cargo")
    git = "git -c user.name=tests -c user.email=tests@localhost"
    commit = f"git init --quiet && git add . && {git} commit --quiet --message Snapshot"
    project.shell(commit, cwd=checkout, GIT_CONFIG_GLOBAL="/dev/null")
    # Our own crates compile again, and optimising them would take minutes.
    options = " ".join(f"--config profile.release.package.{each}.opt-level=0" for each in CRATES)
    quick = scripts(lab, cargo=f'exec "{tool("cargo")}" "$@" {options}')

    project.shell(
        documented.CARGO_INSTALL,
        first_on_path=[quick, installed / "bin"],
        REPOSITORY=checkout.as_uri(),
        CARGO_INSTALL_ROOT=str(installed),
        CARGO_TARGET_DIR=str(checkout / "target"),
    )
    cargo_home = Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo"))
    for clone in [checkout, *cargo_home.glob(f"git/*/{checkout.name}-*")]:
        shutil.rmtree(clone)

    # Cargo's copy stays on the PATH, where Pulumi prefers it.
    project.environment["PATH"] = f"{installed}/bin:{SEARCH_PATH}"
    del project.environment["PULUMI_IGNORE_AMBIENT_PLUGINS"]
    project.shell(documented.PACKAGE_ADD, first_on_path=[installed / "bin"])
    do_the_whole_job(lab, project)


def test_a_runner_gets_the_sdk_from_the_plugins_archive(lab, checkout):
    laptop, runner = new_project(lab, "yaml"), new_project(lab, "yaml")
    make_with_rust_alone(lab, laptop, checkout, documented.MAKE_DIST_PLUGIN)
    vendor_dist(laptop, checkout / "dist")
    laptop.shell(documented.PACKAGE_ADD)

    shutil.copy(laptop.project / "Pulumi.yaml", runner.project)
    vendor_dist(runner, checkout / "dist")
    runner.shell(documented.PULUMI_INSTALL)
    assert (runner.project / f"sdks/ssh/ssh-{VERSION}.yaml").exists()


def test_the_readmes_program_runs_from_what_make_dist_builds(lab, checkout):
    cloud = lab.cloud_of_guests()
    project = Project(lab, quickstart.PROGRAM, cloud)
    (checkout / ".tools").symlink_to(REPOSITORY / ".tools")
    project.shell(documented.MAKE_DIST, cwd=checkout)
    vendor_dist(project, checkout / "dist")
    shutil.rmtree(checkout)

    project.link_packages("ts-node", "typescript")
    project.shell(documented.NPM_INSTALL)

    quickstart.prepare(lab, project)
    project.run("up")
    page = (project.project / "site/index.html").read_text()
    assert quickstart.served_page(cloud.vm("vm")) == page
    project.run("destroy")


def test_make_install_asks_for_pulumi_before_it_compiles(lab):
    folder = lab.folder("checkout")
    run("cp", "--archive", "Makefile", "tools", folder, cwd=REPOSITORY)
    path = scripts(lab)
    for name in ("make", "bash", "find"):
        (path / name).symlink_to(shutil.which(name, path=SEARCH_PATH))
    with pytest.raises(AssertionError, match="The Pulumi CLI is not on the PATH"):
        run(path / "make", "install", cwd=folder, environment={"PATH": str(path)})
    assert not (folder / ".tools").exists()
