"""The four situations, from public bug reports, that the plugin was made for."""

import contextlib
import re
import socket

import pytest
from lab import PluginError, in_background
from lab.pam import KEYBOARD_INTERACTIVE_ONLY, PASSWORD_WITH_LOCKOUT, Pam

ESXI_PASSWORD = "Tr0ub4dor & 3 $HOME \"!'\\"


@pytest.mark.cli
def test_docker_on_a_new_cloud_vm(lab):
    key = lab.new_key("ecdsa", "-m", "PEM")
    assert "BEGIN EC PRIVATE KEY" in key.private
    vm = lab.machine(sshd=False)
    vm.accounts.authorize(key)
    stack = lab.stack("examples/docker-typescript")
    settings = ["--plaintext", f"host={vm.address}", "--plaintext", f"port={vm.port}"]
    stack.run("config", "set-all", *settings)
    stack.start("config", "set", "--secret", "privateKey", stdin=key.path).finish()

    up = stack.start("up")
    up.wait_for("refused")
    vm.sshd.start()
    up.wait_for("Docker command was not found")
    vm.docker.start()
    up.wait_for("until.command")
    vm.docker.create_network("backend")
    up.finish()

    (container,) = vm.docker.get("/containers/json")
    assert list(container["NetworkSettings"]["Networks"]) == ["backend"]


@pytest.fixture(scope="module")
def nodes(lab):
    nodes = {f"pve{number}": lab.machine() for number in (1, 2, 3)}
    for node in nodes.values():
        node.accounts.add("terraform", keys=[lab.key])
    return nodes


def describe_nodes(client, nodes, key_file):
    aliases = [f"Host {name}\n  HostName {node.address}" for name, node in nodes.items()]
    common = [f"Port {nodes['pve1'].port}", "User terraform", f"IdentityFile {key_file}"]
    client.configure(*aliases, "Host pve*", *common)


@pytest.mark.parametrize("agent", ["empty", "absent"])
def test_proxmox_nodes_known_only_to_ssh_config(lab, client, nodes, start_agent, agent):
    if agent == "empty":
        client.environment["SSH_AUTH_SOCK"] = start_agent().socket
    describe_nodes(client, nodes, lab.key.path)
    with client.plugin() as plugin:
        for name, node in nodes.items():
            result = plugin.wait_for_ssh(client.choosing({"host": name}), timeoutSeconds=0)
            found = (result["host"], result["user"], result["hostKey"])
            assert found == (node.address, "terraform", node.host_key.public)


@pytest.mark.parametrize(("count", "words"), [(0, "(0|no) keys"), (2, "2 keys")])
def test_proxmox_without_a_usable_key(lab, client, nodes, start_agent, count, words):
    client.environment["SSH_AUTH_SOCK"] = start_agent(*(lab.new_key() for _ in range(count))).socket
    describe_nodes(client, nodes, client.home / "id_proxmox")
    with pytest.raises(PluginError) as error:
        client.attempt({"host": "pve1"})
    assert re.search(f"agent.*{words}", str(error.value))
    for expected in ("terraform@", "id_proxmox", ".ssh/config", "hint:"):
        assert expected in str(error.value)


@pytest.fixture
def esxi(lab):
    config = [*KEYBOARD_INTERACTIVE_ONLY, "KexAlgorithms ecdh-sha2-nistp256,ecdh-sha2-nistp384"]
    machine = lab.machine(sshd_config=config, host_key_kinds=["ecdsa"])
    machine.accounts.set_password("root", ESXI_PASSWORD)
    Pam(machine).require(*PASSWORD_WITH_LOCKOUT)
    return machine


def test_esxi_logs_in_until_five_separate_runs_have_failed(builtin, esxi):
    assert builtin.whoami(esxi, privateKey=None, password=ESXI_PASSWORD) == "root"
    # This shows that the lock of the next test is real.
    for _ in range(5):
        builtin.error(esxi, privateKey=None, password="hunter2")
    assert "(login)" in builtin.error(esxi, privateKey=None, password=ESXI_PASSWORD)


@pytest.mark.long
def test_esxi_is_never_locked_by_a_wrong_password(builtin, esxi):
    inputs = {"connection": esxi.connection(privateKey=None, password="hunter2")}
    with builtin.plugin() as plugin:
        waits = [
            in_background(lambda: plugin.invoke("waitForSsh", inputs)),
            in_background(lambda: plugin.create("SshReady", inputs)),
        ]
        plugin.engine.wait_for("(login)")
        assert not any(wait.done() for wait in waits), "the tries are spread out"
        errors = [wait.exception(timeout=150) for wait in waits]
        later = in_background(lambda: plugin.create("TunnelTarget", inputs))
        errors.append(later.exception(timeout=30))
    for error in map(str, errors):
        assert "password" in error and "hunter2" not in error
    assert esxi.sshd.wrong_passwords() == 3
    assert builtin.whoami(esxi, privateKey=None, password=ESXI_PASSWORD) == "root"


def test_esxi_with_no_common_algorithm_shows_both_lists(client, esxi):
    esxi.sshd.config = ["KexAlgorithms diffie-hellman-group1-sha1,diffie-hellman-group14-sha1"]
    esxi.sshd.restart()
    error = client.final_error(esxi)
    assert re.search("server offers.*group1-sha1.*group14-sha1", error)
    assert re.search("we offer.*curve25519-sha256.*ecdh-sha2-nistp256", error)


@contextlib.contextmanager
def dropping_packets(machine):
    """With its accept queue full, a listener lets the kernel ignore new connections."""
    address = (machine.address, machine.port)
    with socket.create_server(address, backlog=0), socket.create_connection(address):
        yield


def test_openstack_vms_that_boot_at_once_do_not_delay_each_other(lab, client):
    closing, refusing, firewalled = (lab.machine(sshd=False) for _ in range(3))
    keyless = lab.machine()
    keyless.accounts.authorize()

    with client.plugin() as plugin, dropping_packets(firewalled):

        def start_waiting(vm, **inputs):
            return in_background(lambda: plugin.wait_for_ssh(client.connection(vm), **inputs))

        endless = start_waiting(firewalled)
        bounded = start_waiting(firewalled, timeoutSeconds=4)
        with socket.create_server((closing.address, closing.port)) as listener:
            waits = {vm: start_waiting(vm) for vm in (closing, refusing, keyless)}
            listener.settimeout(60)
            for _ in range(2):
                listener.accept()[0].close()
        for vm, stage in ((refusing, "connect"), (keyless, "login")):
            plugin.engine.wait_for(f"{vm.address}:{vm.port} ({stage})")

        for vm, boot in (
            (closing, closing.sshd.start),
            (refusing, refusing.sshd.start),
            (keyless, lambda: keyless.accounts.authorize(lab.key)),
        ):
            assert not waits[vm].done()
            boot()
            assert waits[vm].result(timeout=60)["hostKey"] == vm.host_key.public
        assert not endless.done()
        error = str(bounded.exception(timeout=60))
    assert re.search(r"\(connect\).*(nothing answered|no answer)", error)
    assert re.search("hint:.*firewall", error)
