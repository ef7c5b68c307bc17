"""Stacks exported by each released version still work. fixtures/record_stack.py adds one."""

import json
import subprocess
from pathlib import Path

import pytest
from lab import Key
from lab.tools import REPOSITORY, plugin_binary, tool

FIXTURES = Path(__file__).parent / "fixtures/stacks"
CONTAINER = "docker:index/container:Container"
# What a newer plugin or SDK rightly changes in a provider.
RELEASE_FIELDS = {"version", "pluginDownloadURL", "__internal"}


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


def stack_of(lab, program):
    """Plugins on the PATH serve every version, so the one under test reads the old state."""
    stack, plugins = lab.stack(str(program.relative_to(REPOSITORY))), lab.folder("plugins")
    (plugins / "pulumi-resource-ssh").symlink_to(plugin_binary())
    stack.environment["PATH"] = f"{plugins}:{stack.environment['PATH']}"
    del stack.environment["PULUMI_IGNORE_AMBIENT_PLUGINS"]
    del stack.environment["DOCKER_HOST"]  # It would override the TLS tunnel's address.
    return stack


def is_change(step):
    if step["op"] == "update" and step["type"].startswith("pulumi:providers:"):
        old, new = step["old"]["inputs"], step["new"]["inputs"]
        differing = {name for name in old | new if old.get(name) != new.get(name)}
        return not differing | set(step.get("diffs") or []) <= RELEASE_FIELDS
    return step["op"] != "same" and "::default" not in step["urn"]


def test_the_first_release_is_kept():
    assert (FIXTURES / "0.1.0/export.json").exists()


def restore(lab, fixture):
    """Imports the stack, and makes what it describes. Returns it, its server and its bastion."""
    stack = stack_of(lab, fixture / "program")
    stack.run("stack", "import", "--file", str(fixture / "export.json"))
    shown = stack.run("stack", "output", "settings", "--show-secrets", "--json")
    stack.settings = json.loads(shown.output)
    server = rebuild(lab, stack.settings["server"], docker=True)
    bastion = rebuild(lab, stack.settings["bastion"])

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


def test_the_first_release_moves_from_triggers_to_machine_and_back(lab):
    stack, server, _ = restore(lab, FIXTURES / "0.1.0")
    stack.environment["PULUMI_DEBUG_PROVIDERS"] = f"cloud:{lab.cloud().port}"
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
        tied = ["deletedWith" in each for each in stack.resources() if "docker:" in each["type"]]
        assert tied == [name == "machine"] * 4
        assert server.docker.get("/containers/web/json") == web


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
        assert {step for step, _ in operation.changes("ssh:")} == {"update"}
        assert "the TCP tunnel says SSH-2.0-" in operation.output
    assert (addresses(), stack.ids("ssh:"), server.docker.containers()) == (before, ids, web)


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

    jumps = bastion.sshd.logins()
    assert server.docker.volumes() == set(volumes) != set()
    stack.run("destroy", "--skip-preview")
    assert stack.resources() == []
    assert server.docker.get("/containers/json?all=1") == []
    assert server.docker.volumes() == set()
    assert bastion.sshd.logins() > jumps
