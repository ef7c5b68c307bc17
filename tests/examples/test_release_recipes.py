"""The recipes of docs/releases.md that use Docker. tests/guest/test_releases.py has the others."""

import io
import json
import shutil
import socket
import struct
import subprocess
import tarfile

import pytest
from lab.compose import BEHAVIOURS, SERVE, install_compose, service
from lab.dockerd import busybox_tar
from lab.images import load_image, tar_of
from lab.recipes import RECIPES, recipe_stack
from lab.site import write_tree

pytestmark = [pytest.mark.cli, pytest.mark.scenario]

PASSWORD = "Zq81-$pass word"
DATA = "/var/lib/postgresql/data"
# BusyBox's web server stands in for PostgreSQL. It starts late, and keeps each query in its volume.
DATABASE = {
    "bin/start": 'trap exit TERM; echo "$POSTGRES_PASSWORD" >/password; sleep 1; '
    "httpd -f -p 5432 -h /www & wait",
    "bin/pg_isready": 'busybox nc "$2" 5432 </dev/null',
    "www/cgi-bin/query": 'echo; [ "$(cat)" = "$(cat /password)" ] && '
    f"echo $QUERY_STRING >>{DATA}/log",
}
QUERY = 'busybox wget -q -O - --post-data "$PGPASSWORD" http://$PGHOST:5432/cgi-bin/query'
# The guest's /proc/sys is read-only, so Docker cannot turn IPv6 off in a container.
READ_ONLY_SYSCTLS = "[Service]\nEnvironment=DOCKER_ALLOW_IPV6_ON_IPV4_INTERFACE=1"


def load_scripts(docker, name, scripts):
    """Makes an image of BusyBox and these scripts, which runs bin/start."""
    layer = io.BytesIO()
    with tarfile.open(fileobj=layer, mode="w") as tar:
        for path, script in scripts.items():
            content = f"#!/bin/sh\n{script}\n".encode()
            entry = tarfile.TarInfo(path)
            entry.size, entry.mode = len(content), 0o755
            tar.addfile(entry, io.BytesIO(content))
    return load_image(docker, name, [busybox_tar(), layer.getvalue()], config={"Cmd": ["start"]})


def compose_host(lab):
    machine = lab.machine(docker=True)
    install_compose(machine)
    return machine


def local_docker(lab, stack):
    docker = lab.machine(sshd=False, docker=True).docker
    stack.environment["DOCKER_HOST"] = f"unix://{docker.path}"
    return docker


def test_an_application_with_a_database_and_a_migration(lab):
    """On a guest, whose Docker has the iptables with which services find each other by name."""
    guest = lab.guest()
    host = {"connection": guest.connection()}
    stack = recipe_stack(lab, "compose", recipe="withDatabase", args=[host])
    shutil.copytree(RECIPES / "shop", stack.project / "shop")
    stack.run("config", "set", "--secret", "dbPassword", PASSWORD)
    local = local_docker(lab, stack)
    load_scripts(local, "postgres:17", DATABASE)
    guest.write("/etc/systemd/system/docker.service.d/lab.conf", READ_ONLY_SYSCTLS)
    (guest.disk / "postgres.tar").write_bytes(local.request("GET", "/images/postgres:17/get")[1])
    install = "apt-get install -y --no-install-recommends docker.io docker-cli docker-compose"
    guest.boot().run(f"apt-get update && {install} && docker load </postgres.tar")

    def build(version, migration="true"):
        scripts = {
            "bin/migrate": f"{QUERY}?migrate-{version} && {migration}",
            "bin/start": f"{QUERY}?start-{version} && exec httpd -f -p 8080 -h /www",
            "www/index.html": "",
        }
        return load_scripts(local, "shop:dev", scripts)

    def queries():
        return guest.run(f"docker exec shop-db-1 cat {DATA}/log").split()

    def container(name):
        return json.loads(guest.run(f"docker inspect shop-{name}-1"))[0]

    first = build(1)
    assert PASSWORD not in stack.run("up", "--skip-preview").output + stack.state_text()
    assert queries() == ["migrate-1", "start-1"]
    database_started = container("db")["State"]["StartedAt"]

    build(2, migration="echo no such column && exit 1")
    said = stack.run("up", "--skip-preview", fails=True).output
    assert "the service migrate ended with status 1" in said and "no such column" in said
    assert queries()[2:] == ["migrate-2", "start-1"]
    web = container("web")
    assert (web["Image"], web["State"]["Health"]["Status"]) == (first, "healthy")

    build(3)
    stack.run("up", "--skip-preview")
    assert queries()[4:] == ["migrate-3", "start-3"]
    assert container("db")["State"]["StartedAt"] == database_started

    stack.run("destroy", "--skip-preview")
    assert guest.run("docker ps --all --quiet; docker volume ls --quiet") == "shop_data\n"


def test_a_rolling_update_goes_in_order_and_stops_at_the_first_failure(lab):
    machines = {name: compose_host(lab) for name in ("a", "b", "c")}
    hosts = {name: {"connection": each.connection()} for name, each in machines.items()}
    stack = recipe_stack(lab, "compose", recipe="oneAtATime", args=[hosts])
    project = {"services": {"web": service("${APP_IMAGE}")}}
    write_tree(stack.project / "deploy", {"compose.yaml": json.dumps(project)})
    local = local_docker(lab, stack)

    def release(version, *options, fails=False):
        layers = [busybox_tar(), tar_of({"version": version.encode()})]
        command = ["sh", "-c", BEHAVIOURS.get(version, SERVE).replace("sleep 1; ", "")]
        image = load_image(local, "app:dev", layers, config={"Cmd": command})
        return image, stack.run("up", "--skip-preview", *options, fails=fails).output

    def containers():
        return [each.docker.get("/containers/app-web-1/json") for each in machines.values()]

    def assert_all_run(image):
        found = [(c["Image"], c["State"]["Health"]["Status"]) for c in containers()]
        assert found == [(image, "healthy")] * 3

    def starts():
        return [each["State"]["StartedAt"] for each in containers()]

    old, _ = release("one")
    before = starts()

    _, said = release("crashing", "--continue-on-error", fails=True)
    assert "out of cheese" in said
    assert_all_run(old)
    assert starts()[0] != before[0] and starts()[1:] == before[1:]

    new, _ = release("two")
    assert_all_run(new)
    a, b, c = containers()
    assert a["State"]["StartedAt"] < b["Created"] and b["State"]["StartedAt"] < c["Created"]


def daemon_pid(docker):
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(str(docker.path))
        return struct.unpack("3i", client.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]


def connect_daemons(first, second):
    """Each has a network of its own. A cable between them gives them 10.78.0.1 and 10.78.0.2."""
    pids = [daemon_pid(first), daemon_pid(second)]

    def ip(pid, words):
        subprocess.run(["nsenter", f"--target={pid}", "--net", "ip", *words.split()], check=True)

    ip(pids[0], f"link add wire type veth peer wire netns {pids[1]}")
    for number, pid in enumerate(pids, 1):
        ip(pid, f"address add 10.78.0.{number}/24 dev wire")
        ip(pid, "link set wire up")


def test_a_join_token_goes_from_one_host_to_another_unseen(lab):
    manager, worker = lab.machine(docker=True), lab.machine(docker=True)
    connect_daemons(manager.docker, worker.docker)
    hosts = [{"connection": each.connection()} for each in (manager, worker)]
    stack = recipe_stack(lab, "join-token", recipe="joinSwarm", args=[*hosts, "10.78.0.1"])

    def memberships():
        return [each.docker.get("/info")["Swarm"]["LocalNodeState"] for each in (manager, worker)]

    said = stack.run("up").output
    assert memberships() == ["active", "active"]
    nodes = {node["ID"]: node["Spec"]["Role"] for node in manager.docker.get("/nodes")}
    assert nodes[worker.docker.get("/info")["Swarm"]["NodeID"]] == "worker"
    assert manager.docker.get("/swarm")["JoinTokens"]["Worker"] not in said + stack.state_text()

    manager.sandbox.run("docker", "swarm", "join-token", "--rotate", "worker")
    assert ("update", "join") in stack.run("up", "--skip-preview", "--refresh").changes()
    assert {node["ID"] for node in manager.docker.get("/nodes")} == set(nodes)

    stack.run("destroy", "--skip-preview")
    assert memberships() == ["inactive", "inactive"]
