"""Stacks exported by each released version still work. fixtures/record_stack.py adds one."""

import fcntl
import json
import re
import subprocess
from pathlib import Path

import pytest
from lab import Key
from lab.cloud import RECORD, DataDisk
from lab.images import images_on
from lab.journal import leftovers, settle
from lab.stored import (
    FILES,
    add_local_daemon,
    copied_files,
    load_stored_image,
    new_stack,
    prepare_for_the_project,
    put_back,
)
from lab.tools import REPOSITORY, plugin_binary, tool

FIXTURES = Path(__file__).parents[1] / "fixtures/stacks"
CONTAINER = "docker:index/container:Container"
# What a newer plugin or SDK rightly changes in a provider.
RELEASE_FIELDS = {"version", "pluginDownloadURL", "__internal"}
# What a newer plugin adds to a stack. These exist nowhere else.
STATE_ONLY = {"ssh:index:TunnelStarter", "ssh:index:VolumeTrigger", "ssh:index:DeleteOrder"}


def with_public_half(path, private):
    path.touch(mode=0o600)
    path.write_text(private)
    public = subprocess.check_output([tool("ssh-keygen"), "-y", "-f", path], text=True)
    Path(f"{path}.pub").write_text(public)
    return Key(path)


def rebuild(lab, stored, **options):
    """A machine with the address, the host key and the authorized key that the stack knows."""
    machine, keys = lab.machine(sshd=False, **options), lab.folder("key")
    machine.accounts.authorize(with_public_half(keys / "id", stored["privateKey"]))
    machine.sshd.host_keys = [with_public_half(keys / "host", stored["privateHostKey"])]
    machine.sshd.address, machine.sshd.port = stored["host"], stored["port"]
    machine.sshd.start()
    return machine


def stack_of(lab, program, cloud):
    """Plugins on the PATH serve every version, so the one under test reads the old state."""
    stack = new_stack(lab, str(program.relative_to(REPOSITORY)), cloud)
    plugins = lab.folder("plugins")
    (plugins / "pulumi-resource-ssh").symlink_to(plugin_binary())
    stack.environment["PATH"] = f"{plugins}:{stack.environment['PATH']}"
    del stack.environment["PULUMI_IGNORE_AMBIENT_PLUGINS"]
    return stack


def is_change(step):
    if step["op"] == "create" and step["type"] in STATE_ONLY:
        return False
    if step["op"] == "update" and step["type"].startswith("pulumi:providers:"):
        old, new = step["old"]["inputs"], step["new"]["inputs"]
        differing = {name for name in old | new if old.get(name) != new.get(name)}
        return not differing | set(step.get("diffs") or []) <= RELEASE_FIELDS
    return step["op"] != "same" and "::default" not in step["urn"]


def test_every_release_is_kept():
    schema = json.loads((REPOSITORY / "schema.json").read_text())
    assert {folder.name for folder in FIXTURES.glob("*/")} >= {"0.1.0", "0.2.0", schema["version"]}


def inputs_by_kind(release):
    given = {}
    export = json.loads((FIXTURES / release / "export.json").read_text())
    for each in export["deployment"]["resources"]:
        given.setdefault(each["type"].rpartition(":")[2], set()).update(each.get("inputs") or [])
    return given


def test_this_release_has_every_input_of_every_resource():
    schema = json.loads((REPOSITORY / "schema.json").read_text())
    given = inputs_by_kind(schema["version"])
    for token, resource in schema["resources"].items():
        if not resource.get("isComponent"):
            assert set(resource["inputProperties"]) - given[token.rpartition(":")[2]] == set(), (
                token
            )


def test_the_second_release_has_each_input_that_it_added():
    given = inputs_by_kind("0.2.0")
    common = "connection machine until timeoutSeconds pollSeconds sudo sudoPassword"
    files = f"{common} path source mode owner group"
    for kind, inputs in {
        "SshReady": "machine",
        "TunnelTarget": "machine machineUrn forwards socks",
        "SshCommand": f"{common} create update delete environment stdin directory triggers reboot",
        "SshFile": f"{files} content",
        "SshDirectory": f"{files} exclude",
        "SshDockerImage": f"{common} image name docker",
    }.items():
        assert set(inputs.split()) - given[kind] == set(), kind


def restore(lab, fixture):
    """Imports the stack, and makes what it describes. Returns it, its server and its bastion."""
    # The stack names fixed addresses, so the tests of one release take turns.
    fcntl.flock(lab.enter_context((fixture / "export.json").open()), fcntl.LOCK_EX)
    cloud = lab.cloud()
    stack = stack_of(lab, fixture / "program", cloud)
    stack.run("stack", "import", "--file", str(fixture / "export.json"))
    shown = stack.run("stack", "output", "settings", "--show-secrets", "--json")
    stack.settings = json.loads(shown.output)
    server = rebuild(lab, stack.settings["server"], docker=True)
    bastion = rebuild(lab, stack.settings["bastion"])

    cloud.records = dict.fromkeys(stack.ids(RECORD).values(), "vm")
    if (files := fixture / "files.json").exists():
        put_back(server, json.loads(files.read_text()))
    if stack.names("ssh:index:SshDockerImage"):
        add_local_daemon(lab, stack)
        load_stored_image(server, "app:1")
    if stack.names("ssh:index:SshCompose"):
        prepare_for_the_project(server)
        compose = ["docker", "compose", "--project-directory", f"{FILES}/shop", "--profile", "web"]
        home = f"HOME={server.accounts.home('root')}"
        server.sandbox.run("env", home, "IMAGE=app:1", *compose, "up", "--detach")
    for name in stack.names("docker:index/volume:"):
        server.docker.post("/volumes/create", json.dumps({"Name": name}).encode())
    # The daemon chooses a container's id, so that is the one thing to change in the state.
    web = {"Image": "busybox:latest", "Cmd": ["sleep", "100000"]}
    server.docker.post("/containers/create?name=web", json.dumps(web).encode())
    server.docker.request("POST", "/containers/web/start")
    (old_id,) = (each["id"] for each in stack.resources() if each["type"] == CONTAINER)
    export = (fixture / "export.json").read_text()
    (stack.project / "export.json").write_text(
        export.replace(old_id, server.docker.containers()["web"])
    )
    stack.run("stack", "import", "--file", "export.json")
    return stack, server, bastion


@pytest.mark.cli
@pytest.mark.scenario
def test_the_first_release_moves_from_triggers_to_machine_and_back(lab):
    stack, server, _ = restore(lab, FIXTURES / "0.1.0")
    program = stack.project / "index.js"
    # The stored stack has no VM. Any managed resource can stand for it.
    vm = 'const vm = new pulumi.CustomResource("cloud:index:Record", "vm", { text: "vm" });\n'
    with_triggers = program.read_text().replace("const triggers", f"{vm}const triggers")
    with_machine = with_triggers.replace('triggers = ["vm-1"]', "machine = vm.id").replace(
        "triggers", "machine"
    )
    web = server.docker.get("/containers/web/json")
    program.write_text(with_triggers)
    stack.run("up", "--skip-preview")

    for source, name in ((with_machine, "machine"), (with_triggers, "triggers")):
        program.write_text(source)
        preview, up = stack.run("preview"), stack.run("up", "--skip-preview")
        assert preview.changes("docker:") == up.changes("docker:") == set()
        assert "hint:" not in up.output
        waits = [each for each in stack.resources() if each["type"].endswith(("Target", "Ready"))]
        assert [{"machine", "triggers"} & set(each["inputs"]) for each in waits] == [{name}] * 4
        tied = [each["type"] for each in stack.resources() if "deletedWith" in each]
        assert tied == ["docker:index/volume:Volume"] * (2 if name == "machine" else 0)
        assert server.docker.get("/containers/web/json") == web


@pytest.mark.cli
@pytest.mark.scenario
def test_tunnels_of_the_first_release_gain_a_forward_in_place(lab):
    stack, server, bastion = restore(lab, FIXTURES / "0.1.0")
    program, ids = stack.project / "index.js", stack.ids("ssh:")
    forwards = json.dumps({"gate": {"host": bastion.address, "port": bastion.sshd.port}})
    source = program.read_text().replace("tcp, reconnect", f"tcp, forwards: {forwards}, reconnect")
    source = source.replace("jumpHosts }, ", f"jumpHosts }}, docker: {{}}, forwards: {forwards}, ")
    program.write_text(source.replace("plain.localPort]", "plain.localPorts.gate]"))

    def addresses():
        targets = [each["outputs"] for each in stack.resources() if each["type"].endswith("Target")]
        return sorted(each["dockerHost"] for each in targets)

    before, web = addresses(), server.docker.containers()
    for operation in (stack.run("preview"), stack.run("up", "--skip-preview")):
        assert operation.changes("docker:") == set()
        assert {step for step, _ in operation.changes("ssh:index:TunnelTarget")} == {"update"}
        assert "the TCP tunnel says SSH-2.0-" in operation.output
    assert (addresses(), server.docker.containers()) == (before, web)
    assert stack.ids("ssh:").items() >= ids.items()


@pytest.mark.cli
def test_the_second_release_takes_an_edit_and_runs_its_stored_delete(lab):
    stack, server, _ = restore(lab, FIXTURES / "0.2.0")
    files, commands = copied_files(server), server.sandbox.path("/run/commands")
    stack.run("refresh", "--skip-preview")
    (stack.project / "site/css/style").unlink()

    up = stack.run("up", "--skip-preview")
    assert up.changes("ssh:index:Ssh") == {("update", "site"), ("update", "setup")}
    for way in ("forward", "proxy"):
        assert f"the {way} says SSH-2.0-" in up.output
    assert set(files) - set(copied_files(server)) >= {"site/css/style"}
    assert copied_files(server).items() <= files.items()

    stack.run("destroy", "--skip-preview")
    assert commands.read_text() == "update\ndelete\n"


@pytest.mark.cli
@pytest.mark.scenario
@pytest.mark.parametrize(
    ("release", "kinds", "log"),
    [
        ("0.1.0", "Ready|Tunnel", ""),
        ("0.2.0", "Ready|Command|File|Directory|DockerImage", "create\n"),
    ],
)
def test_the_resources_of_a_stored_stack_can_be_renamed(lab, release, kinds, log):
    stack, server, _ = restore(lab, FIXTURES / release)
    program, commands = stack.project / "index.js", server.sandbox.path("/run/commands")
    commands.touch()
    held = copied_files(server), images_on(server.docker), server.docker.containers()
    names = re.findall(rf'ssh\.Ssh(?:{kinds})\("([\w-]+)"', program.read_text())
    program.write_text(re.sub(rf'(ssh\.Ssh(?:{kinds})\(")', r"\1new-", program.read_text()))

    changes = stack.run("up", "--skip-preview").changes("ssh:")
    assert len(names) >= 2
    assert changes >= {
        step for old in names for step in [("create", f"new-{old}"), ("delete", old)]
    }
    assert (copied_files(server), images_on(server.docker), server.docker.containers()) == held
    assert commands.read_text() == log

    stack.run("destroy", "--skip-preview")
    settle(server)
    assert (copied_files(server), images_on(server.docker), leftovers(server)) == ({}, [], [])
    assert commands.read_text() == log + log.replace("create", "delete")


@pytest.mark.cli
@pytest.mark.scenario
@pytest.mark.parametrize("upgrades_first", [True, False], ids=["after the upgrade", "with it"])
@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_a_stored_stack_moves_to_a_new_vm(lab, release, upgrades_first):
    stack, server, _ = restore(lab, FIXTURES / release)
    program, volumes = stack.project / "index.js", server.docker.volumes()
    # Every Docker tunnel gets `machine`, which in the stored programs only one has.
    record = 'new pulumi.CustomResource("cloud:index:Record", "vm", { text: "vm" })'
    vm = f"const machine = {record}.id;\n"
    source = program.read_text().replace(vm, "").replace("const triggers", f"{vm}const triggers")
    source = source.replace("SshTunnel(name, inputs)", "SshTunnel(name, { machine, ...inputs })")
    web = server.docker.get("/containers/web/json")
    if upgrades_first:
        program.write_text(source)
        assert stack.run("up").changes("docker:") == set()

    disk, new = DataDisk(lab, *volumes), lab.machine(sshd=False)
    disk.boot(new)
    keys = {"privateKey": lab.key.private, "privateHostKey": new.host_key.private}
    stack.settings["server"] = {"host": new.address, "port": new.port} | keys
    program.write_text(source.replace('text: "vm"', 'text: "vm-2"').replace("vm-1", "vm-2"))
    up = stack.run("up")
    assert {name for step, name in up.changes("docker:") if step == "replace"} == {
        *volumes,
        "busybox",
        "web",
    }
    assert list(new.docker.containers().values()) == list(stack.ids(CONTAINER).values())
    disk.assert_whole()
    assert (server.docker.get("/containers/web/json"), server.docker.volumes()) == (web, volumes)
    stack.run("up", "--skip-preview", "--expect-no-changes")


@pytest.mark.cli
@pytest.mark.parametrize("fixture", sorted(FIXTURES.glob("*/")), ids=lambda folder: folder.name)
def test_a_stored_stack_is_unchanged_and_can_be_destroyed(lab, fixture):
    stack, server, bastion = restore(lab, fixture)
    volumes = stack.names("docker:index/volume:")
    urns = {each["urn"] for each in stack.resources()}

    preview = stack.run("preview", "--show-sames")
    steps = [event["metadata"] for event in preview.events("resourcePreEvent")]
    assert [(step["op"], step["urn"]) for step in steps if is_change(step)] == []
    assert {step["urn"] for step in steps} >= {urn for urn in urns if "::default" not in urn}
    assert "the TCP tunnel says SSH-2.0-" in preview.output

    stack.run("refresh", "--skip-preview")
    assert {each["urn"] for each in stack.resources()} == urns
    assert stack.run("preview").changes("ssh:index:Ssh") == set()

    jumps = bastion.sshd.logins()
    assert server.docker.volumes() == set(volumes) != set()
    stack.run("destroy", "--skip-preview")
    assert stack.resources() == []
    assert server.docker.get("/containers/json?all=1") == []
    # A volume that is deleted with its VM is left to that VM.
    assert server.docker.volumes() == set(volumes) & {"with-vm"}
    assert (images_on(server.docker), copied_files(server)) == ([], {})
    assert bastion.sshd.logins() > jumps
