"""The job that each of programs/ does, and how a test sees that it was done."""

import hashlib
import json
import platform
import shutil

import documented
from lab.site import mode, read_tree, write_tree
from outside import Project


def vendor_dist(project, dist):
    """Copies a dist folder into the project, and installs the plugin from there."""
    vendor = shutil.copytree(dist, project.project / "vendor")
    if platform.machine() != "x86_64":
        (archive,) = vendor.glob("pulumi-resource-ssh-*")
        archive.rename(vendor / documented.ARCHIVE)
    project.shell(documented.INSTALL_ARCHIVE)


def new_project(lab, language):
    project = Project(lab, f"tests/packaging/programs/{language}")
    write_tree(project.project / "site", {"page": "page\n", "page.map": "excluded"})
    return project


def in_home(host):
    home = read_tree(host.accounts.home())
    return {name: text for name, text in home.items() if not name.startswith(".")}


def assert_copied_and_gathered(project, host):
    gathered = "page\nnote\ninput\n"
    copied = {
        "site/page": "page\n",
        "note": "note\n",
        "logo": "logo\n",
        "bundle/deep/page": "page\n",
    }
    assert in_home(host) == copied | {"gathered": gathered}
    assert mode(host.accounts.home() / "note") == 0o600
    secrets = {"gathered": gathered, "noteDigest": hashlib.sha256(b"note\n").hexdigest()}
    secrets["readBack"] = "logo\n"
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
