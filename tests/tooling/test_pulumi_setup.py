"""Set-up takes an installed Pulumi, or downloads one, before it compiles one."""

import hashlib
import platform
import re
import shutil
import subprocess
import tarfile

import pytest
from lab.tools import REPOSITORY, tool

PINNED = re.search(r"pulumi/pkg/v3 v(\S+)", (REPOSITORY / "tools/pulumi/go.mod").read_text())[1]
PROGRAMS = ("pulumi", "pulumi-language-nodejs")


def script(path, line):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{line}\n")
    path.chmod(0o755)


def make_release(folder, version, programs=PROGRAMS):
    for name in programs:
        script(folder / name, f"echo v{version}")
    return folder


class Checkout:
    """The set-up scripts, with a folder for Pulumi's releases and a compiler that takes no time."""

    def __init__(self, folder):
        self.folder, self.releases = folder, folder / "releases"
        shutil.copytree(REPOSITORY / "tools/setup", folder / "tools/setup")
        script(folder / ".tools/bin/go", "exit 1")
        (folder / ".tools/bin/curl").symlink_to(tool("curl"))
        script(folder / "tools/setup/go-quick.sh", 'echo "echo compiled" >"$6"; chmod +x "$6"')

    def publish(self):
        machine = {"x86_64": "x64", "aarch64": "arm64"}[platform.machine()]
        archive = self.releases / f"v{PINNED}/pulumi-v{PINNED}-linux-{machine}.tar.gz"
        archive.parent.mkdir(parents=True)
        with tarfile.open(archive, "w:gz") as tar:
            tar.add(make_release(self.folder / "packed", PINNED), "pulumi")
        digest = hashlib.sha256(archive.read_bytes()).hexdigest()
        sums = f"{digest}  {archive.name}\n{digest}  pulumi-v{PINNED}-windows-x64.zip\n"
        archive.with_name(f"pulumi-{PINNED}-checksums.txt").write_text(sums)
        return archive

    def set_up(self, installed):
        """What the CLI and its language host then print."""
        tools = self.folder / ".tools/bin"
        environment = {"PATH": f"{tools}:{installed}:/usr/bin:/bin", "HOME": str(self.folder)}
        environment["PULUMI_RELEASES"] = self.releases.as_uri()
        for name in PROGRAMS:
            command = [self.folder / "tools/setup/go-program.sh", name]
            subprocess.run(command, env=environment, check=True)
        return [subprocess.getoutput(str(tools / name)) for name in PROGRAMS]


@pytest.fixture
def checkout(tmp_path):
    return Checkout(tmp_path)


@pytest.mark.parametrize("version", [PINNED, "3.1000.0"])
def test_a_new_enough_installed_release_is_used(checkout, tmp_path, version):
    links = tmp_path / "links"
    links.mkdir()
    (links / "pulumi").symlink_to(make_release(tmp_path / "installed", version) / "pulumi")
    assert checkout.set_up(links) == [f"v{version}"] * 2


@pytest.mark.parametrize(("version", "programs"), [("3.99.0", PROGRAMS), ("3.1000.0", ["pulumi"])])
def test_an_old_or_partial_one_gives_way_to_a_download(checkout, tmp_path, version, programs):
    archive, installed = checkout.publish(), make_release(tmp_path / "installed", version, programs)
    assert checkout.set_up(installed) == [f"v{PINNED}"] * 2
    archive.unlink()
    assert checkout.set_up(installed) == [f"v{PINNED}"] * 2


@pytest.mark.parametrize("fault", ["unreachable", "damaged", "unlisted"])
def test_pulumi_is_compiled_only_without_a_sound_download(checkout, tmp_path, fault):
    if fault == "damaged":
        with checkout.publish().open("ab") as archive:
            archive.write(b"\0")
    if fault == "unlisted":
        (sums,) = checkout.publish().parent.glob("*.txt")
        sums.write_text(sums.read_text().partition("\n")[2])
    assert checkout.set_up(make_release(tmp_path / "installed", "3.99.0")) == ["compiled"] * 2


def test_the_tests_run_the_pinned_cli_or_a_later_one(tmp_path):
    environment = {"PULUMI_HOME": str(tmp_path), "PULUMI_SKIP_UPDATE_CHECK": "true"}
    running = subprocess.check_output([tool("pulumi"), "version"], env=environment, text=True)
    running, pinned = ([int(n) for n in re.findall(r"\d+", each)] for each in (running, PINNED))
    assert running >= pinned
