"""`docker.listen: "tcp"`: a Docker tunnel on a port, with mutual TLS."""

import contextlib
import http.client
import json
import ssl
import time

import pytest
from lab import Lab, PluginError, Secret
from lab.hints import Hint
from lab.relay import Relay

TLS = {"listen": "tcp"}
MATERIALS = ["caMaterial", "certMaterial", "keyMaterial"]
PLANS = {"PULUMI_EXPERIMENTAL": "true"}


@pytest.fixture(scope="module")
def host():
    """Shared by the tests that leave it as it is."""
    with Lab() as lab:
        yield lab.machine(docker=True)


def materials(tunnel):
    return [tunnel.target.outputs[name].value for name in MATERIALS]


def client_of(lab, tunnel, *, certificate_from):
    """Trusts only the tunnel's authority, and checks the name in the server's certificate."""
    context = ssl.create_default_context(cadata=materials(tunnel)[0])
    if certificate_from:
        file = lab.folder("client") / "client.pem"
        file.write_text("".join(materials(certificate_from)[1:]))
        context.load_cert_chain(file)
    return http.client.HTTPSConnection(*tunnel.local_address, context=context, timeout=60)


def daemon_id(client):
    with contextlib.closing(client):
        client.request("GET", "/info")
        return json.load(client.getresponse())["ID"]


@pytest.mark.cli
@pytest.mark.scenario
def test_from_a_plan_to_the_socket_and_back_to_destroy(lab):
    machine = lab.machine(docker=True)
    stack = lab.stack("tests/programs/tls")
    del stack.environment["DOCKER_HOST"]  # It would override a host that has certificates.
    inputs = {"connection": machine.connection(), "docker": TLS}
    stack.settings = {"tunnel": inputs, "containers": ["web"]}

    # No plan holds for a container whose provider is yet to be configured.
    stack.settings["containers"] = []
    stack.run("preview", "--save-plan", "plan.json", environment=PLANS)
    stack.run("up", "--skip-preview", "--plan", "plan.json", environment=PLANS)
    stack.settings["containers"] = ["web"]
    stack.run("up", "--skip-preview")
    containers = machine.docker.containers()
    assert set(containers) == {"web"}
    assert stack.outputs()["dockerHost"].startswith("tcp://127.0.0.1:")
    assert all("ciphertext" in stack.outputs()[name] for name in MATERIALS)
    export = stack.run("stack", "export").output
    assert "tunnelV1" in export
    assert "-----BEGIN" not in export and not machine.key.appears_in(export)

    inputs["docker"] = {}
    assert stack.run("up").changes("docker:") == set()
    assert stack.outputs()["dockerHost"].startswith("unix://")
    stack.run("preview", "--expect-no-changes")

    inputs["docker"] = TLS
    assert stack.run("up").changes("docker:") == set()
    assert stack.outputs()["dockerHost"].startswith("tcp://127.0.0.1:")
    assert machine.docker.containers() == containers

    machine.docker.request("DELETE", "/containers/web?force=true")
    stack.run("refresh", "--skip-preview")
    assert stack.names("docker:") == ["backend", "busybox"]

    stack.run("destroy")
    assert stack.resources() == []
    assert machine.docker.networks() == set()


def test_only_its_own_certificate_gets_in_or_causes_a_dial(lab, host):
    tunnel, other = (lab.tunnel(host.connection(), docker=TLS) for _ in range(2))
    before = host.sshd.connections()
    strangers = [
        client_of(lab, tunnel, certificate_from=None),
        client_of(lab, tunnel, certificate_from=other),
        http.client.HTTPConnection(*tunnel.local_address, timeout=60),
    ]
    for stranger in strangers:
        with pytest.raises((ssl.SSLError, ConnectionError, http.client.BadStatusLine)):
            daemon_id(stranger)
    tunnel.reopen()  # So that a dial that the strangers caused cannot pass for the owner's.
    assert daemon_id(client_of(lab, tunnel, certificate_from=tunnel)) == host.docker.daemon_id()
    assert host.sshd.connections() == before + 1


def test_updates_keep_the_address_and_the_certificates(lab, host):
    tunnel = lab.tunnel(host.connection(), docker=TLS, triggers=["first"])
    assert all(isinstance(tunnel.target.outputs[name], Secret) for name in MATERIALS)
    before = tunnel.docker_host, materials(tunnel)
    for change in (
        {"triggers": ["second"]},
        {"connection": host.connection(privateKey=None, privateKeyPath=str(host.key.path))},
        {"docker": TLS | {"command": "docker"}},
        {"localPort": tunnel.local_address[1]},
    ):
        tunnel.update(**change)
        assert (tunnel.docker_host, materials(tunnel)) == before
        assert daemon_id(client_of(lab, tunnel, certificate_from=tunnel)) == host.docker.daemon_id()


def test_either_of_two_listeners_may_leave_first(lab, host):
    tunnel = lab.tunnel(host.connection(), docker=TLS)
    tunnel.listen().close()
    assert daemon_id(client_of(lab, tunnel, certificate_from=tunnel)) == host.docker.daemon_id()
    tunnel.listen()
    tunnel.plugin.close()
    assert daemon_id(client_of(lab, tunnel, certificate_from=tunnel)) == host.docker.daemon_id()


def hang_up(client, *, politely):
    """Go's clients send TLS's close_notify. A killed one sends nothing."""
    if politely:
        client.sock.setblocking(False)
        with contextlib.suppress(ssl.SSLWantReadError, ssl.SSLWantWriteError):
            client.sock.unwrap()
    client.close()


@pytest.mark.parametrize("padding", [0, 100_000, 500_000])
def test_a_request_whose_client_gave_up_is_not_carried_out(lab, padding):
    machine = lab.machine(docker=True)
    relay = Relay(lab, machine)
    tunnel = lab.tunnel(relay.connection(), docker=TLS)
    relay.refuse()

    def create_volume(name):
        client = client_of(lab, tunnel, certificate_from=tunnel)
        body = " " * padding + json.dumps({"Name": name})
        client.request("POST", "/volumes/create", body, {"Content-Type": "application/json"})
        return client

    closed, killed, patient = map(create_volume, ["closed", "killed", "patient"])
    tunnel.plugin.engine.wait_for("refused")
    hang_up(closed, politely=True)
    hang_up(killed, politely=False)
    relay.forward()
    with contextlib.closing(patient):
        assert patient.getresponse().status == 201
    # Nothing marks a request as dropped, so the other two get time to arrive.
    time.sleep(1)
    assert machine.docker.volumes() == {"patient"}


def test_an_address_made_on_windows_names_a_way_out_that_works(lab, host):
    tunnel = lab.tunnel(host.connection())
    tunnel.target.outputs["tunnel"]["address"]["kind"] = "pipe"
    hint = Hint("from both kinds of system, set `docker.listen")
    assert "made on Windows" in hint.is_raised_by(tunnel.reopen)
    tunnel.update(docker=TLS)
    assert daemon_id(client_of(lab, tunnel, certificate_from=tunnel)) == host.docker.daemon_id()


@pytest.mark.parametrize(
    ("docker", "named"),
    [
        pytest.param({}, {"DOCKER_CONTEXT", "DOCKER_CERT_PATH", "DOCKER_CA_MATERIAL"}, id="socket"),
        pytest.param(TLS, {"DOCKER_CONTEXT", "DOCKER_CERT_PATH", "DOCKER_HOST"}, id="tls"),
    ],
)
def test_variables_that_bypass_the_tunnel_are_refused(lab, host, docker, named):
    tunnel = lab.tunnel(host.connection(), docker=docker)
    for name in ("DOCKER_CONTEXT", "DOCKER_CERT_PATH", "DOCKER_HOST", "DOCKER_CA_MATERIAL"):
        refusal = pytest.raises(PluginError, match=f"hint: unset {name}")
        with refusal if name in named else contextlib.nullcontext():
            tunnel.listen({name: "other"}).close()
    tunnel.listen({"DOCKER_HOST": tunnel.docker_host, "DOCKER_CONTEXT": "", "DOCKER_CERT_PATH": ""})


@pytest.mark.cli
def test_with_a_docker_context_no_operation_gets_as_far_as_docker(lab):
    machine, context = lab.machine(docker=True), {"DOCKER_CONTEXT": "laptop"}
    stack = lab.stack("tests/programs/tls")
    stack.settings = {"tunnel": {"connection": machine.connection()}, "containers": ["web"]}

    def refused(*args):
        return (
            "hint: unset DOCKER_CONTEXT" in stack.run(*args, environment=context, fails=True).output
        )

    assert refused("up") and stack.names("docker:") == [] and machine.sshd.connections() == 0
    stack.run("up", "--skip-preview")
    made = stack.ids("docker:")
    assert refused("refresh", "--skip-preview") and refused("destroy", "--skip-preview")
    assert stack.ids("docker:") == made and set(machine.docker.containers()) == {"web"}
