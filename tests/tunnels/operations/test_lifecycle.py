"""A stack's life under the real CLI. Each test is a chain, since a first `up` is dear."""

import pytest
from lab import wait_until
from lab.application import machines_stack, up_by_saved_plan

pytestmark = pytest.mark.cli

CONTAINER = "docker:index/container:Container"


def test_from_a_booting_host_to_destroy(stack, cloud):
    # The VM outlives the stack, to show that `destroy` really reaches its daemon.
    stack.settings["vmOptions"] = {"retainOnDelete": True}
    cloud.boot = lambda _machine: None

    preview = stack.run("preview")
    assert preview.changes(CONTAINER) == {("create", "web")}
    assert preview.messages() == [], "an unknown host is nothing to wait for"
    assert cloud.history == []

    up = stack.start("up")
    up.wait_for("refused")
    server = cloud.vm()
    server.sshd.start()
    up.wait_for("not found")
    server.docker.start()
    up.finish()
    containers = server.docker.containers()
    assert set(containers) == {"web"}
    web = server.docker.get("/containers/web/json")
    assert set(web["NetworkSettings"]["Networks"]) == {"backend"}
    assert [mount["Name"] for mount in web["Mounts"]] == ["data"]
    assert stack.outputs()["serverHostKey"] == server.host_key.public
    assert stack.outputs()["serverDockerHost"].startswith("unix://")
    wait_until(lambda: not server.sshd.session_processes(), "the remote commands to end")

    stack.run("up", "--expect-no-changes")
    assert server.docker.containers() == containers

    server.docker.request("DELETE", "/containers/web?force=true")
    stack.run("refresh")
    assert stack.names(CONTAINER) == []
    assert stack.names("docker:") == ["server"] * 3, "the image, the network and the volume stay"

    assert stack.run("up", "--refresh").changes() == {("create", "web")}
    assert set(server.docker.containers()) == {"web"}

    stack.run("destroy")
    assert stack.resources() == []
    assert_empty(server)


@pytest.mark.scenario
def test_containers_come_and_go_and_then_the_tunnel_goes(stack, cloud):
    stack.run("up", "--skip-preview")
    docker = cloud.vm().docker
    web = docker.containers()["web"]

    stack.settings["servers"] = {"server": ["web", "worker"]}
    assert stack.run("up").changes() == {("create", "worker")}
    assert set(docker.containers()) == {"web", "worker"}

    stack.settings["servers"] = {"server": ["web", "worker", "targeted", "planned"]}
    target = stack.urn(CONTAINER, "web").removesuffix("web") + "targeted"
    stack.run("up", "--target", target)
    assert set(docker.containers()) == {"web", "worker", "targeted"}

    plans = {"PULUMI_EXPERIMENTAL": "true"}
    stack.run("preview", "--save-plan", "plan.json", environment=plans)
    stack.run("up", "--plan", "plan.json", environment=plans)
    assert set(docker.containers()) == {"web", "worker", "targeted", "planned"}

    stack.settings["servers"] = {"server": ["web"]}
    stack.run("up")
    assert docker.containers() == {"web": web}

    stack.settings["tunnel"] = None
    stack.run("up")
    assert stack.names("ssh:") == stack.names("docker:") == []
    assert_empty(cloud.vm())


@pytest.mark.scenario
def test_a_new_key_or_address_touches_no_container(lab, stack, cloud):
    stack.run("up", "--skip-preview")
    server = cloud.vm()
    containers, outputs = server.docker.containers(), stack.outputs()

    # The same `up` installs the new key, so the preview cannot log in with it.
    key = lab.new_key()
    stack.settings["vm"]["publicKey"] = key.public
    stack.settings["privateKey"] = key.private
    assert stack.run("up").changes("docker:") == set()
    assert server.ssh("true").returncode != 0, "the old key no longer works"

    old_address = server.address
    stack.settings["vm"]["lease"] = 2
    assert stack.run("up").changes("docker:") == set()
    assert server.address != old_address

    # No program runs here, so the state must hold the new key and the new address.
    stack.run("refresh", "--expect-no-changes")
    assert server.docker.containers() == containers
    assert stack.outputs() == outputs


@pytest.mark.parametrize("order", [["create", "delete"], ["delete", "create"]], ids="-".join)
@pytest.mark.scenario
def test_containers_follow_a_replaced_vm(stack, cloud, order):
    stack.settings["followServer"] = True
    stack.settings["vm"] |= {"image": 1, "deleteFirst": order[0] == "delete"}
    stack.run("up", "--skip-preview")
    old, docker_host = cloud.vm(), stack.outputs()["serverDockerHost"]

    stack.settings["vm"]["image"] = 2
    stack.run("up")
    new = cloud.vm()
    assert new is not old
    assert cloud.history[1:] == order
    assert set(new.docker.containers()) == {"web"}
    assert (new.docker.networks(), new.docker.volumes()) == ({"backend"}, {"data"})
    assert stack.outputs() == {
        "serverDockerHost": docker_host,
        "serverHostKey": new.host_key.public,
    }

    stack.run("destroy")
    assert stack.resources() == []


@pytest.mark.scenario
def test_two_tunnels_and_partial_destroys(stack, cloud):
    stack.settings |= {
        "servers": {"east": ["web", "worker"], "west": ["database"]},
        "vmOptions": {"protect": True},
        "tunnelOptions": {"protect": True},
    }
    stack.run("up")
    east, west = cloud.vm("east"), cloud.vm("west")
    assert set(east.docker.containers()) == {"web", "worker"}
    assert set(west.docker.containers()) == {"database"}
    assert len(stack.sockets()) == 2

    stack.run("destroy", "--run-program", "--target", stack.urn(CONTAINER, "worker"))
    assert set(east.docker.containers()) == {"web"}
    assert set(west.docker.containers()) == {"database"}

    stack.run("destroy", "--exclude-protected")
    assert stack.names("docker:") == []
    assert stack.names("ssh:index:SshTunnel") == ["east", "west"]
    assert_empty(east)
    assert_empty(west)


@pytest.mark.scenario
@pytest.mark.parametrize("tunnel", [{}, {"docker": {"listen": "tcp"}}], ids=["socket", "tls"])
def test_a_delete_first_database_and_a_protected_volume_need_no_flag(lab, cloud, tunnel):
    app = {"tunnel": tunnel, "database": "first", "options": {"volume": {"protect": True}}}
    stack = machines_stack(lab, cloud, apps={"app": app})
    stack.run("up", "--skip-preview")
    server = cloud.vm("app")

    app["database"] = "second"
    up_by_saved_plan(stack)
    assert "DATABASE=second" in server.docker.get("/containers/web/json")["Config"]["Env"]

    database = ["--target", stack.urn("cloud:index:Record", "app-database"), "--target-dependents"]
    stack.run("destroy", "--skip-preview", *database)
    assert (server.docker.containers(), cloud.records) == ({}, {})
    stack.run("up", "--skip-preview")

    stack.run("destroy", "--exclude-protected")
    assert (stack.names("docker:"), cloud.records) == (["app"], {})
    assert stack.names("ssh:index:VolumeTrigger") == ["app"]
    assert (server.docker.containers(), server.docker.volumes()) == ({}, {"data"})


def test_destroy_after_the_vm_is_gone(stack, cloud):
    stack.settings["tunnel"] = {"reconnectSeconds": 3}
    stack.run("up", "--skip-preview")
    address, everything = cloud.vm().address, stack.names("")
    cloud.lose()

    refused = stack.run("destroy", fails=True)
    assert f"PULUMI_SSH_DELETE_UNREACHABLE={address}" in refused.output
    assert stack.names("") == everything

    destroyed = stack.run("destroy", environment={"PULUMI_SSH_DELETE_UNREACHABLE": address})
    assert stack.resources() == []
    messages = destroyed.messages()
    assert any(each["severity"] == "warning" and address in each["message"] for each in messages)


def assert_empty(machine):
    docker = machine.docker
    assert docker.get("/containers/json?all=true") == []
    assert docker.networks() == docker.volumes() == set()
