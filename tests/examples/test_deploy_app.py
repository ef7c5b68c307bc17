"""The example of docs/deploy-an-app.md through a stack's life. Only its vm.ts is swapped."""

import hashlib
import json
import re
import shutil

import pytest
from lab.authority import Authority
from lab.dockerd import busybox_tar
from lab.site import mode, read_tree
from lab.tools import REPOSITORY

pytestmark = [pytest.mark.cli, pytest.mark.scenario]

PASSWORDS = ["first-Zq81-password", "second-Xk47-password"]
SET_UP = ["install -y docker.io", "add deploy"]
# It stands for the registry, which a guest cannot reach.
PULLED = "[Service]\nExecStartPost=docker import /srv/busybox.tar busybox:latest"


class Deployment:
    """Two bastions, and guests on which `deploy` has sudo. It gets in only by a certificate."""

    def __init__(self, lab, cloud):
        self.lab, self.authority = lab, Authority(lab.new_key())
        self.keys = []
        self.revoked = lab.folder("revoked") / "keys"
        self.bastions = [lab.machine(sshd=False), lab.machine(sshd=False)]
        for bastion in self.bastions:
            bastion.accounts.add("deploy")
            bastion.sshd.config += [self.authority.sshd_line, f"RevokedKeys {self.revoked}"]
            bastion.sshd.start()
        cloud.boot = self.boot
        self.stack = lab.stack("examples/deploy-app-typescript", cloud)
        shutil.copy(REPOSITORY / "tests/examples/deploy-app/vm.ts", self.stack.project)
        outer, inner = (f"{each.address}:{each.port}" for each in self.bastions)
        self.configure(outerBastion=outer, innerBastion=inner, image=1, adminPassword=PASSWORDS[0])
        self.rotate_key()

    def boot(self, guest):
        guest.user_data["users"] = [{"name": "deploy", "sudo": "ALL=(ALL) NOPASSWD:ALL"}]
        guest.write("/etc/ssh/user_ca.pub", self.authority.key.public)
        guest.write("/etc/ssh/sshd_config.d/ca.conf", "TrustedUserCAKeys /etc/ssh/user_ca.pub")
        guest.write("/etc/systemd/system/docker.service.d/image.conf", PULLED)
        guest.write("/srv/busybox.tar")
        (guest.disk / "srv/busybox.tar").write_bytes(busybox_tar())
        guest.power_on()

    def configure(self, **values):
        kinds = {"privateKey": "secret", "adminPassword": "secret"}
        flags = [f"--{kinds.get(name, 'plaintext')}={name}={v}" for name, v in values.items()]
        self.stack.run("config", "set-all", *flags)

    def rotate_key(self):
        """Every earlier key stops working."""
        self.revoked.write_text("".join(f"{key.public}\n" for key in self.keys))
        self.keys.append(key := self.lab.new_key())
        certificate = self.authority.sign_user(key, "deploy").read_text()
        self.configure(privateKey=key.private, certificate=certificate)

    def run(self, *args):
        """Also asserts that the operation has shown and stored no secret in clear."""
        operation = self.stack.run(*args)
        shown = operation.output + self.stack.state_text()
        with_debug_log = shown + (operation.folder / "events.json").read_text()
        assert not any(key.appears_in(with_debug_log) for key in self.keys)
        for password in PASSWORDS:
            assert password not in with_debug_log
            # Pulumi's Node SDK writes every output to its debug log, secret or not.
            assert hashlib.sha256(users(password).encode()).hexdigest() not in shown
        return operation

    def assert_serves(self, machine, password):
        """The host has the files, and the container has read them as they are now."""
        config, app = self.stack.project / "config", machine.disk / "opt/app"
        assert read_tree(app / "config") == read_tree(config)
        assert read_tree(app / "secrets") == {"users": users(password)}
        assert (mode(app / "secrets/users"), (app / "secrets/users").stat().st_uid) == (0o600, 0)
        in_use = machine.run("docker exec web cat /httpd.conf")
        assert in_use == (config / "httpd.conf").read_text() + users(password)


def users(password):
    return f"/:admin:{password}\n"


def commands(machine):
    """What apt and gpasswd have logged."""
    history = (machine.disk / "var/log/apt/history.log").read_text()
    installs = re.findall(r"install -y docker.io", history)
    return installs + ["add deploy"] * machine.run("journalctl -t gpasswd").count("added by root")


def footprint(machine):
    """Changes when a command runs, a file is written or the container starts."""
    files = {path: path.stat() for path in (machine.disk / "opt/app").rglob("*")}
    container = json.loads(machine.run("docker inspect web"))[0]
    return {
        "commands": commands(machine),
        "files": {path: (stat.st_ino, stat.st_ctime_ns) for path, stat in files.items()},
        "container": (container["Id"], container["State"]["StartedAt"]),
    }


def test_the_guide_from_preview_to_destroy(lab):
    cloud = lab.cloud_of_guests()
    app = Deployment(lab, cloud)
    config = app.stack.project / "config"

    preview = app.run("preview")
    assert {("create", name) for name in ("docker", "config", "users", "web")} <= preview.changes()
    assert [bastion.sshd.connections() for bastion in app.bastions] == [0, 0]

    app.run("up")
    vm = cloud.vm()
    app.assert_serves(vm, PASSWORDS[0])
    assert commands(vm) == SET_UP
    for machine in app.bastions:
        assert "Accepted certificate" in machine.sshd.log()

    before = footprint(vm)
    assert app.run("up", "--expect-no-changes").changes() == set()
    assert footprint(vm) == before

    # A change of the config.
    (config / "httpd.conf").write_text("I:index.html\n.log:text/plain\n")
    up = app.run("up")
    assert "will change httpd.conf\n" in up.output.partition("Updating (")[0]
    assert up.changes("ssh:") == {("update", "config")}
    assert ("replace", "web") in up.changes("docker:")
    app.assert_serves(vm, PASSWORDS[0])
    page = vm.disk / "opt/app/config/www/index.html"
    assert footprint(vm)["files"][page] == before["files"][page]

    # A change of the secret.
    app.configure(adminPassword=PASSWORDS[1])
    assert app.run("up", "--skip-preview").changes("ssh:") == {("update", "users")}
    app.assert_serves(vm, PASSWORDS[1])

    # Drift.
    before = footprint(vm)
    vm.run("cd /opt/app; echo edited >config/www/index.html; chmod 644 secrets/users")
    said = app.run("refresh").output
    assert "changed on the host: /opt/app/config/www/index.html\n" in said
    assert "changed on the host: /opt/app/secrets/users\n" in said
    assert app.run("up").changes() == {("update", "config"), ("update", "users")}
    app.assert_serves(vm, PASSWORDS[1])
    assert footprint(vm)["container"] == before["container"]

    # A new key.
    before = footprint(vm)
    app.rotate_key()
    assert app.run("preview").changes("docker:") == set()
    up = app.run("up", "--skip-preview")
    assert up.changes("docker:") == set()
    assert {step for step, _ in up.changes()} == {"update"}
    assert footprint(vm) == before
    assert commands(vm) == SET_UP

    # A new VM.
    old_files = read_tree(vm.disk / "opt/app")
    app.configure(image=2)
    app.run("up")
    new = cloud.vm()
    assert cloud.history == ["create", "create", "delete"]
    app.assert_serves(new, PASSWORDS[1])
    assert commands(new) == SET_UP
    assert read_tree(vm.disk / "opt/app") == old_files

    app.run("destroy")
    assert app.stack.resources() == []
    assert re.search(r"(?m)^docker:x:\d+:$", (new.disk / "etc/group").read_text())
    assert not (new.disk / "opt/app").exists()
