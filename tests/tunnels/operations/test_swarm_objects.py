"""Secrets, configs and plugins, which the Docker provider drops from state unless it gets a 200."""

import io
import json
import tarfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from lab import wait_until
from lab.application import machines_stack
from lab.cloud import boot_at_once
from lab.relay import Relay

# While the file exists, a request that reads one object is noted there and goes no further.
GATED_DOCKER = """while IFS= read -r line; do
    case $line in GET*/secrets/* | GET*/configs/* | GET*/plugins/*)
        [ -e {held} ] && echo "$line" >> {held} && sleep 100000 ;;
    esac
    printf '%s\\n' "$line"
done | docker "$@"
"""


def boot_in_a_swarm(machine):
    boot_at_once(machine)
    machine.docker.join_a_swarm()


def plugin_archive():
    config = {"interface": {"types": ["docker.volumedriver/1.0"], "socket": "plugin.sock"}}
    archive, text = io.BytesIO(), json.dumps(config).encode()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        file, folder = tarfile.TarInfo("config.json"), tarfile.TarInfo("rootfs")
        file.size, folder.type = len(text), tarfile.DIRTYPE
        tar.addfile(file, io.BytesIO(text))
        tar.addfile(folder)
    return archive.getvalue()


def test_reads_are_answered_whenever_the_link_drops(lab):
    machine = lab.machine(docker=True)
    docker, relay, held = machine.docker, Relay(lab, machine), machine.folder / "held"
    docker.join_a_swarm()
    for kind, name in [("secrets", "kept"), ("secrets", "deleted"), ("configs", "kept")]:
        docker.post(f"/{kind}/create", json.dumps({"Name": name, "Data": "d29yZA=="}).encode())
    assert docker.request("POST", "/plugins/create?name=lab", plugin_archive())[0] == 204
    paths = {
        (kind, each["Spec"]["Name"]): f"/{kind}/{each['ID']}"
        for kind in ("secrets", "configs")
        for each in docker.get(f"/{kind}")
    }
    deleted = paths.pop(("secrets", "deleted"))
    reads = [*paths.values(), f"/plugins/{docker.get('/plugins')[0]['Id']}/json"]
    machine.install("gated-docker", GATED_DOCKER.format(held=held))
    tunnel = lab.tunnel(relay.connection(), reconnectSeconds=1, docker={"command": "gated-docker"})
    assert tunnel.docker.request("DELETE", deleted)[0] == 204

    held.touch()
    pool = lab.enter_context(ThreadPoolExecutor(len(reads)))
    under_way = [pool.submit(tunnel.docker.get, path) for path in reads]
    wait_until(lambda: len(held.read_text().splitlines()) == len(reads), "the reads")
    relay.refuse()
    relay.cut()
    expected = [docker.get(path) for path in reads]
    assert [each.result() for each in under_way] == expected
    assert [tunnel.docker.get(path) for path in reads] == expected
    assert tunnel.docker.request("GET", deleted)[0] == 502

    # While the link is up, the daemon has the last word.
    held.unlink()
    relay.forward()
    docker.request("DELETE", reads[0])
    assert tunnel.docker.request("GET", reads[0])[0] == 404


@pytest.mark.cli
@pytest.mark.scenario
def test_they_stay_in_state_follow_a_vm_and_go_with_one_that_is_gone(lab, cloud):
    cloud.boot = boot_in_a_swarm
    app = {"swarm": True, "tunnel": {"reconnectSeconds": 1}}
    stack = machines_stack(lab, cloud, apps={"app": app})
    stack.run("up", "--skip-preview")
    everything = stack.ids("docker:")
    assert len(everything) == 3

    # The Docker provider has had its ping by the time that the Vm is read.
    cloud.before_read = lambda: cloud.vm("app").sshd.stop()
    stack.run("refresh", "--skip-preview", "--parallel", "1", fails=True)
    assert stack.ids("docker:") == everything

    cloud.before_read, app["vm"] = lambda: None, {"image": 2}
    stack.run("up")
    docker = cloud.vm("app").docker
    made = {each["ID"] for kind in ("secrets", "configs") for each in docker.get(f"/{kind}")}
    assert len(made & set(stack.ids("docker:").values())) == 2

    listed = {"PULUMI_SSH_DELETE_UNREACHABLE": cloud.vm("app").address}
    cloud.lose("app")
    stack.run("destroy", "--skip-preview", environment=listed)
    assert stack.resources() == []
