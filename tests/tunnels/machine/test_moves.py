"""When a Docker tunnel takes a new address, and what a preview knows of that."""

import pytest
from lab.application import assert_settled, machines_stack, up_by_saved_plan, warnings
from lab.cloud import DataDisk, boot_at_once
from lab.docker_api import DockerApi
from lab.dockerd import DATA_ROOT

TLS = {"docker": {"listen": "tcp"}}
# Below the ports that other tests' tunnels choose from.
FIXED = TLS | {"localPort": 19100}


def test_a_retired_address_leads_to_an_empty_daemon_and_never_to_a_host(lab):
    machines = [lab.machine(docker=True) for _ in range(2)]
    tunnel = lab.tunnel(machines[0].connection(), machine="0")
    addresses = [tunnel.docker_host]
    for number in range(1, 10):
        tunnel.update(connection=machines[number % 2].connection(), machine=str(number))
        addresses.append(tunnel.docker_host)
    machines[1].docker.post("/volumes/create", b'{"Name": "data"}')
    logins = machines[1].sshd.logins()

    assert len(set(addresses)) == len(addresses)
    for retired in map(DockerApi, addresses[1:-1]):
        assert retired.volumes() == set()
        assert retired.request("DELETE", "/volumes/data?force=1")[0] == 204
        assert b"an earlier machine" in retired.request("POST", "/volumes/create", b"{}")[1]
    assert machines[1].sshd.logins() == logins
    assert tunnel.docker.volumes() == {"data"}
    with pytest.raises(FileNotFoundError):
        DockerApi(addresses[0]).volumes()


def test_the_address_stays_while_the_daemon_does_or_there_is_no_machine(lab):
    first, second = lab.machine(docker=True), lab.machine(docker=True)
    tunnel = lab.tunnel(first.connection(), machine="a")
    address = tunnel.docker_host
    first.move()
    for change in [
        {"connection": first.connection()},
        {"triggers": ["a new bastion"]},
        {"machine": "another name"},
        {"machine": None, "triggers": ["a new VM"], "connection": second.connection()},
    ]:
        tunnel.update(**change)
        assert tunnel.docker_host == address, change


@pytest.mark.cli
@pytest.mark.scenario
@pytest.mark.parametrize("tunnel", [{}, TLS, FIXED], ids=["socket", "tls", "fixed port"])
def test_a_saved_plan_replaces_the_vm(lab, cloud, tunnel):
    disk, app = DataDisk(lab, "data"), {"tunnel": tunnel}
    cloud.boot = disk.boot
    stack = machines_stack(lab, cloud, apps={"app": app})
    stack.run("up", "--skip-preview")
    for image, delete_first in [(2, False), (3, True)]:
        address = stack.outputs()["appDockerHost"]
        app["vm"] = {"image": image, "deleteFirst": delete_first}
        preview, up = up_by_saved_plan(stack)
        assert preview.changes("docker:") == up.changes("docker:")
        assert_settled(stack, cloud.vm("app"), "web")
        assert (stack.outputs()["appDockerHost"] == address) == (tunnel is FIXED)
    disk.assert_whole()


@pytest.mark.cli
@pytest.mark.scenario
def test_lookups_do_not_fail_the_preview_of_a_move(lab, cloud):
    app = {"lookups": True}
    stack = machines_stack(lab, cloud, apps={"app": app})
    stack.run("up", "--skip-preview")
    app["vm"] = {"image": 2}
    stack.run("up")
    assert stack.outputs()["lookups"] == ["host", "busybox:latest", "host", "data"]


@pytest.mark.cli
@pytest.mark.scenario
def test_after_a_move_new_triggers_and_another_kind_of_address_touch_no_container(lab, cloud):
    app = {"tunnel": {"docker": {}}, "containers": ["web", "worker"]}
    stack = machines_stack(lab, cloud, apps={"app": app})
    stack.run("up", "--skip-preview")
    app["vm"] = {"image": 2}
    stack.run("up", "--skip-preview")

    app["tunnel"] = {"triggers": ["a new bastion"]}
    assert [each.changes("docker:") for each in up_by_saved_plan(stack)] == [set(), set()]
    app |= {"tunnel": TLS, "containers": ["web"]}
    assert stack.run("up").changes("docker:") == {("delete", "app-worker")}
    assert_settled(stack, cloud.vm("app"), "web")


@pytest.mark.cli
@pytest.mark.scenario
def test_a_vm_that_is_rebuilt_under_its_id_gets_everything_also_in_a_retry(lab, cloud):
    app = {"machine": "literal", "tunnel": {"triggers": [1]}, "gate": "true"}
    stack = machines_stack(lab, cloud, apps={"app": app})
    stack.run("up", "--skip-preview")
    # The gate's record would refuse the new host key, so it comes afresh.
    app["gate"] = None
    stack.run("up", "--skip-preview")
    app |= {"vm": {"image": 2}, "tunnel": {"triggers": [2]}, "gate": "false", "gated": "network"}
    stack.run("up", "--skip-preview", fails=True)
    app["gate"] = "true"
    assert warnings(stack.run("up")) == []
    assert_settled(stack, cloud.vm("app"), "web")


@pytest.mark.cli
@pytest.mark.scenario
@pytest.mark.parametrize("deletes_first", [False, True])
def test_a_daemons_id_on_a_new_vm_is_the_same_daemon_only_with_its_data_folder(
    lab, cloud, deletes_first
):
    app = {"options": {"volume": {"retainOnDelete": True}}} if deletes_first else {}
    stack = machines_stack(lab, cloud, apps={"app": app})
    stack.run("up", "--skip-preview")
    archive = lab.folder("disk") / "disk.tar"

    def from_the_same_image(machine):
        machine.sandbox.run("tar", "-xf", archive, "-C", "/")
        boot_at_once(machine)
        machine.docker.post("/containers/create?name=agent", b'{"Image": "busybox", "Cmd": ["sh"]}')

    def with_the_data_folder(machine):
        machine.sandbox.run("tar", "-xf", archive, "-C", "/")
        boot_at_once(machine)
        machine.docker.request("POST", "/containers/web/start")

    for number, cloud.boot in enumerate([from_the_same_image, with_the_data_folder]):
        old, app["vm"] = cloud.vm("app"), {"image": number, "deleteFirst": deletes_first}
        daemon_id, containers = old.docker.daemon_id(), old.docker.containers()
        paths = ["/etc/docker/key.json"]
        if cloud.boot is with_the_data_folder:
            old.docker.stop()
            paths.append(DATA_ROOT)
        old.sandbox.run("tar", "-cf", archive, "--one-file-system", *paths)
        stack.run("up")
        new = cloud.vm("app")
        new.docker.request("DELETE", "/containers/agent")
        assert_settled(stack, new, "web")
        assert new.docker.daemon_id() == daemon_id
        assert (new.docker.containers() == containers) == (cloud.boot is with_the_data_folder)
