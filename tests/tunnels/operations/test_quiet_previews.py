"""While the machine stays the same, a new way in changes nothing behind the tunnel."""

import pytest
from lab.application import assert_runs, machines_stack, up_by_saved_plan, warnings

pytestmark = [pytest.mark.cli, pytest.mark.scenario]

# The tunnel's children and the SshReady, which take the new connection.
OURS = {
    "ssh:index:TunnelTarget",
    "pulumi:providers:ssh",
    "ssh:index:TunnelEndpoint",
    "ssh:index:TunnelStarter",
    "ssh:index:SshReady",
}


def changed_types(operation):
    steps = [event["metadata"] for event in operation.events("resourcePreEvent")]
    return {step["type"] for step in steps if step["op"] != "same"}


@pytest.mark.long
@pytest.mark.parametrize("tunnel", [{}, {"machine": None}], ids=["with machine", "without"])
def test_a_rotation_shows_no_change_and_its_plan_holds(lab, cloud, tunnel):
    # The command prints something new each time.
    app = {"tunnel": tunnel, "ready": {"until": {"command": "cat /proc/uptime"}}}
    stack = machines_stack(lab, cloud, apps={"app": app})
    stack.run("up", "--skip-preview")
    server, outputs = cloud.vm("app"), stack.outputs()
    containers, (fed,) = server.docker.containers(), cloud.records.items()

    def assert_quiet(*also):
        preview, up = up_by_saved_plan(stack)
        assert "ssh:index:TunnelTarget" in changed_types(preview)
        assert changed_types(preview) <= OURS | set(also), preview.output
        assert ("replace", "app-ready") not in preview.changes()
        assert warnings(up) == []
        assert (server.docker.containers(), stack.outputs()) == (containers, outputs)
        assert fed in cloud.records.items()

    # The same `up` installs the key.
    key = lab.new_key()
    stack.settings |= {"publicKey": key.public, "privateKey": key.private}
    assert_quiet("cloud:index:Vm")
    assert server.ssh("true").returncode != 0, "the old key no longer works"

    # It also makes the key, which the preview does not know.
    key = lab.new_key()
    stack.settings["publicKey"], app["generatedKey"] = key.public, key.private
    assert_quiet("cloud:index:Vm", "cloud:index:Record")
    if tunnel:
        return

    first, second = lab.machine(), lab.machine()
    app["connection"] = {"jumpHosts": [first.connection()]}
    assert_quiet()
    # The old way is closed already, so the preview takes the new one.
    first.destroy()
    app["connection"] = {"jumpHosts": [second.connection()]}
    assert_quiet()
    stack.run("refresh", "--skip-preview", "--expect-no-changes")


def test_a_rotated_password(lab, cloud):
    app = {"tunnel": None, "vmOptions": {"retainOnDelete": True}}
    stack = machines_stack(lab, cloud, apps={"app": app})
    stack.run("up", "--skip-preview")
    server = cloud.vm("app")
    server.accounts.set_password("root", "first secret")
    app |= {"tunnel": {}, "connection": {"privateKey": None, "password": "first secret"}}
    stack.run("up", "--skip-preview")

    server.accounts.set_password("root", "second secret")
    app["connection"]["password"] = "second secret"
    preview, _ = up_by_saved_plan(stack)
    assert changed_types(preview) <= OURS
    assert " secret" not in preview.output + (stack.project / "plan.json").read_text()
    assert_runs(server, "web")


def test_a_preview_that_cannot_get_in_still_passes_and_its_plan_holds(lab, cloud):
    stack = machines_stack(lab, cloud)
    stack.run("up", "--skip-preview")
    server, key = cloud.vm("app"), lab.new_key()
    containers = server.docker.containers()
    server.accounts.authorize(lab.new_key())

    stack.settings |= {"publicKey": key.public, "privateKey": key.private}
    preview, _ = up_by_saved_plan(stack)
    assert preview.changes("docker:") == set()
    assert server.docker.containers() == containers
