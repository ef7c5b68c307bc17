"""`pulumi-resource-ssh exec` around ordinary commands. All but the last test share one stack."""

import contextlib
import json
import shutil
import signal
import socket
from pathlib import Path

import pytest
from lab import Lab, processes
from lab.application import CONTAINER
from lab.execution import DAEMON_ID, Exec, new_site
from lab.hints import Hint
from lab.plugin import Resource
from lab.streams import echoes, read
from lab.tools import plugin_binary

pytestmark = [pytest.mark.cli, pytest.mark.scenario]

NAME_THE_STACK = Hint("name the stack with --stack; `pulumi stack ls`")


@pytest.fixture(scope="module")
def lab():
    with Lab() as lab:
        yield lab


@pytest.fixture(scope="module")
def site(lab):
    return new_site(lab)


def test_dockers_client_works_with_no_ssh_set_up(site):
    script = "docker ps --format '{{.Names}}' && docker logs web && docker exec -i web cat"
    overriding = {"DOCKER_CONTEXT": "absent", "DOCKER_TLS_VERIFY": "1"}
    run = site.exec("--tunnel", "docker", "--", "sh", "-c", script, environment=overriding)
    run.finish(stdin="from stdin\n")
    assert (run.stdout, run.stderr) == ("web\nweb has started\nfrom stdin\n", "")


def test_one_of_several_docker_tunnels_must_be_chosen(site):
    refused = site.exec("--", "docker", "ps").finish(125)
    assert all(word in refused.stderr for word in ["several", "docker", "spare", "--tunnel"])
    assert "greeter" not in Hint("choose one with --tunnel").is_in(refused.stderr)
    assert "no Docker tunnel" in site.exec("-t", "greeter", "docker", "ps").finish(125).stderr

    urn = site.stack.urn("ssh:index:SshTunnel", "spare")
    chosen = site.exec("--tunnel", urn, "--", *DAEMON_ID).finish()
    assert chosen.stdout.strip() == site.daemons["spare"].daemon_id()


def test_pulumi_keeps_its_own_docker_host(lab, site):
    """The tunnel's would send the default Docker provider to the host."""
    wrapper = lab.folder("wrapper") / "pulumi-wrapper"
    wrapper.symlink_to(shutil.which("sh"))
    command = [str(wrapper), "-c", 'echo "$DOCKER_HOST"']
    run = site.exec("-t", "docker", "--", *command, environment={"DOCKER_HOST": "unix:///own"})
    assert run.finish().stdout == "unix:///own\n"


def test_the_command_is_told_the_port_of_its_one_tunnel(site):
    run = site.exec("-t", "greeter", "--", "sh", "-c", 'echo "$PULUMI_SSH_LOCAL_PORT"; cat')
    with socket.create_connection(("127.0.0.1", int(run.line())), timeout=60) as client:
        assert read(client, 4) == b"old\n"
    run.finish()


def test_the_stack_is_passed_on_and_arguments_stay_text(site):
    words = ["two words", "$HOME;", "--stack", ""]
    script = 'printf "%s\\n" "$PULUMI_STACK" "$@"; echo oops >&2; exit 42'
    command = ["sh", "-c", script, "sh", *words]
    elsewhere = {"PULUMI_STACK": "other"}
    run = site.exec("--stack", "test", "-t", "docker", "--", *command, environment=elsewhere)
    run.finish(42)
    assert (run.stdout.splitlines(), run.stderr) == (["test", *words], "oops\n")


@pytest.mark.parametrize(("command", "status"), [("no-such-command", 127), ("./index.js", 126)])
def test_a_command_that_cannot_be_run(site, command, status):
    assert f"`{command}` could not be run" in site.exec("--", command).finish(status).stderr


@pytest.mark.parametrize(
    ("options", "environment", "said", "hint"),
    [
        (["--stack", "absent"], {}, ["absent", "pulumi stack ls"], NAME_THE_STACK),
        ([], {"PULUMI_STACK": None}, ["could not be read", "--stack"], NAME_THE_STACK),
        (
            ["--tunnel", "absent"],
            {},
            ["no tunnel named `absent`", "docker", "greeter", "spare"],
            Hint("its tunnels are"),
        ),
        (
            [],
            {"PULUMI_CONFIG_PASSPHRASE": "wrong"},
            ["incorrect"],
            Hint("set PULUMI_CONFIG_PASSPHRASE"),
        ),
        (
            [],
            {"PATH": "/nowhere"},
            ["`pulumi` could not be run"],
            Hint("put the Pulumi CLI on PATH"),
        ),
    ],
    ids=["unknown-stack", "no-stack", "unknown-tunnel", "wrong-passphrase", "no-pulumi"],
)
def test_the_command_does_not_run_without_its_tunnels(site, options, environment, said, hint):
    run = site.exec(*options, "--", "/bin/echo", "ran", environment=environment).finish(125)
    assert run.stdout == ""
    assert run.stderr.startswith("error: ")
    assert all(words in hint.is_in(run.stderr) for words in said), run.stderr
    # With the stack, the tunnel, the passphrase and the CLI as the hints ask.
    assert (
        site.exec("--stack", "test", "-t", "spare", "--", "echo", "ran").finish().stdout == "ran\n"
    )


def test_a_stack_with_no_tunnel_and_then_with_two_of_one_name(lab):
    stack, machine = lab.stack("tests/programs/namesakes"), lab.machine()
    run = Exec(lab, stack, "--", "echo", "ran").finish(125)
    assert run.stdout == ""
    assert "no SshTunnel" in Hint("run `pulumi up` first").is_in(run.stderr)

    stack.settings = {"connection": machine.connection(), "stdio": {"command": "cat"}}
    stack.run("up", "--skip-preview")
    run = Exec(lab, stack, "--tunnel", "relay", "--", "echo", "ran").finish(125)
    urn = Hint("give --tunnel one of these").is_in(run.stderr).split()[-1]
    assert Exec(lab, stack, "--tunnel", urn, "--", "echo", "ran").finish().stdout == "ran\n"


def test_no_secret_is_on_disk_or_in_a_process_and_sigterm_ends_it_all(lab, site):
    hosts = [site.stack.outputs()[name] for name in ("dockerHost", "spare")]
    script = 'for host; do docker -H "$host" info --format "{{.ID}}"; done; exec sleep 100000'
    run = site.exec("--", "sh", "-c", script, "sh", *hosts)
    assert [run.line(), run.line()] == [each.daemon_id() for each in site.daemons.values()]

    folders = [run.folder, site.stack.folder, *(each.parent for each in site.stack.sockets())]
    files = [each for folder in folders for each in folder.rglob("*") if each.is_file()]
    pids = processes.marked(run.folder)
    assert run.process.pid in pids
    files += [Path(f"/proc/{pid}/{name}") for pid in pids for name in ("cmdline", "environ")]
    assert files_with(lab.key, files) == [site.stack.project / "settings.json"], "the test's own"

    run.process.terminate()
    assert "choose one with --tunnel" in run.finish(128 + signal.SIGTERM).stderr


def files_with(key, files):
    found = []
    for file in files:
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            found += [file] if key.appears_in(file.read_text(errors="replace")) else []
    return found


def test_a_port_gives_new_clients_to_a_plugin_with_a_newer_configuration(lab, site):
    export = site.stack.run("stack", "export", "--show-secrets").output
    state = json.loads(export, object_hook=unwrap_secret)["deployment"]["resources"]
    urn = site.stack.urn("ssh:index:TunnelTarget", "greeter")
    (stored,) = (each for each in state if each["urn"] == urn)
    target = Resource("TunnelTarget", stored["id"], stored["inputs"], stored["outputs"])
    address = ("127.0.0.1", target.outputs["localPort"])

    def greetings():
        """The system spreads clients over the processes on a port, so one would prove little."""
        heard = set()
        for _ in range(16):
            with socket.create_connection(address, timeout=60) as client:
                heard.add(read(client, 4))
        return heard

    run = site.exec("--tunnel", "greeter", "--", "sh", "-c", "echo open; cat")
    assert run.line() == "open"
    with socket.create_connection(address, timeout=60) as earlier:
        assert read(earlier, 4) == b"old\n"
        inputs = target.inputs | {"stdio": {"command": "echo new; cat"}}
        recorded = lab.plugin().update(target, inputs).outputs["tunnel"]
        newer = lab.plugin({"tunnelV1": {"recorded": recorded, "inputs": inputs}})
        assert greetings() == {b"new\n"}
        newer.close()
        assert greetings() == {b"old\n"}
        assert echoes(earlier)
    run.finish()
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(address)


def unwrap_secret(value):
    return json.loads(value["plaintext"]) if "plaintext" in value else value


def test_a_tls_tunnel_serves_dockers_client_and_pulumi(lab):
    machine, stack = lab.machine(docker=True), lab.stack("tests/programs/tls")
    nowhere = {"DOCKER_HOST": stack.environment.pop("DOCKER_HOST")}
    inputs = {"connection": machine.connection(), "docker": {"listen": "tcp"}}
    stack.settings = {"tunnel": inputs, "containers": ["web"]}
    stack.run("up", "--skip-preview")

    script = 'echo "$DOCKER_HOST"; docker ps --format "{{.Names}}"; cat'
    run = Exec(lab, stack, "--", "sh", "-c", script, environment=nowhere)
    folder = Path(run.line().removeprefix("unix://")).parent
    assert run.line() == "web"
    assert folder.stat().st_mode & 0o777 == 0o700
    written = [each for top in (folder, run.folder) for each in top.rglob("*") if each.is_file()]
    assert [each for each in written if b"-----BEGIN" in each.read_bytes()] == []
    run.finish()
    assert not folder.exists()

    stack.launcher = [str(plugin_binary()), "exec", "--"]
    stack.run("destroy", "--skip-preview", "--target", stack.urn(CONTAINER, "web"))
    assert machine.docker.containers() == {}
