"""What people's ssh_config files ask for, beyond names and keys."""

import sys

import pytest
from lab.authority import Authority
from lab.hints import Hint
from lab.machine import new_address
from lab.tools import NEW_OPENSSH, SEARCH_PATH

PASS_SOCKET = """import socket, sys
link = socket.create_connection((sys.argv[1], int(sys.argv[2])))
socket.send_fds(socket.socket(fileno=1), [b"\\0"], [link.fileno()])
"""


def test_a_proxy_command_that_passes_a_socket(lab, workstation, target):
    script = lab.folder("proxy") / "pass.py"
    script.write_text(PASS_SOCKET)
    command = f"ProxyCommand {sys.executable} {script} {target.address} %p"
    workstation.ssh_config.write_text(f"Host orb\n{command}\nProxyUseFdpass yes\n")
    until = {"command": "head -c 50000 /dev/zero | tr '\\0' x"}
    assert workstation.attempt(target.connection(host="orb"), until=until)["stdout"] == "x" * 50000
    assert "Connection refused" in workstation.failure(target.connection(host="orb", port=1))


def test_one_that_only_says_it_will(workstation, target):
    workstation.ssh_config.write_text("ProxyCommand socat - TCP:%h:%p\nProxyUseFdpass yes\n")
    Hint("turn `ProxyUseFdpass` off").is_in(workstation.failure(target.connection()))
    workstation.ssh_config.write_text("ProxyCommand socat - TCP:%h:%p\n")
    assert workstation.attempt(target.connection())["ready"]


def test_a_connection_starts_where_the_config_says(workstation, target):
    source, until = new_address(), {"command": "echo $SSH_CLIENT"}
    for line, expected in ((f"BindAddress {source}", source), ("BindInterface lo", "127.0.0.1")):
        workstation.ssh_config.write_text("BindInterface absent0\n")
        Hint("correct `BindAddress` or `BindInterface`").is_in(
            workstation.failure(target.connection())
        )
        workstation.ssh_config.write_text(f"{line}\n")
        assert (
            workstation.attempt(target.connection(), until=until)["stdout"].split()[0] == expected
        )


@pytest.fixture
def dsa(lab):
    return lab.machine(host_key_kinds=["dsa"], sshd_config=["HostKeyAlgorithms ssh-dss"])


def test_a_dsa_host_key(builtin, dsa):
    Hint("to allow the server's older algorithms").is_in(builtin.failure(dsa.connection()))
    pinned = dsa.connection(legacyAlgorithms=True, hostKey=dsa.host_key.public)
    assert builtin.attempt(pinned)["hostKey"] == dsa.host_key.public
    builtin.ssh_config.write_text("HostKeyAlgorithms +ssh-dss\n")
    assert builtin.attempt(dsa.connection())["ready"]


def test_a_dsa_host_key_with_the_systems_ssh(openssh, dsa):
    openssh.ssh_config.write_text("HostKeyAlgorithms +ssh-dss\n")
    Hint("only the built-in client takes a DSA host key").is_in(openssh.failure(dsa.connection()))
    assert openssh.attempt(dsa.connection(client="builtin", legacyAlgorithms=True))["ready"]


def test_a_colon_in_a_jump_hosts_user_is_part_of_the_name(lab, workstation, target):
    gate = lab.machine()
    # sshd logs in the part before the colon. A gateway would read its target from the rest.
    gate.accounts.add("kim", keys=[lab.key])
    lines = [f"Host {target.address}", f"ProxyJump kim:web1@{gate.address}:{gate.port}"]
    workstation.ssh_config.write_text("\n".join([*lines, "Host *", f"IdentityFile {lab.key.path}"]))
    assert workstation.attempt(target.connection())["ready"]
    gate.sshd.stop()
    assert workstation.failure(target.connection()).startswith("jump host kim:web1@")


def test_refuse_connection_is_obeyed(workstation, machine):
    workstation.environment["PATH"] = f"{NEW_OPENSSH}:{SEARCH_PATH}"
    lines = ["Host old", 'RefuseConnection "This host is retired: use new."', "Host old new"]
    workstation.ssh_config.write_text("\n".join([*lines, f"HostName {machine.address}\n"]))
    message = workstation.failure(machine.connection(host="old"), timeoutSeconds=300)
    assert "This host is retired" in Hint("do as that message says").is_in(message)
    assert machine.sshd.connections() == 0
    assert workstation.attempt(machine.connection(host="new"))["ready"]


def test_a_host_certificate_that_names_no_host_is_refused(lab, workstation, machine):
    authority, known = Authority(lab.new_key()), lab.folder("trust") / "known_hosts"
    known.write_text(f"{authority.known_hosts_line()}\n")
    connection = machine.connection(hostKeyChecking="strict", knownHostsPath=str(known))

    machine.sshd.reconfigure(f"HostCertificate {authority.sign_host(machine.host_key, None)}")
    with machine.sshd.expecting_no_credentials():
        message = workstation.failure(connection)
    assert "names no host" in Hint("have the host's key signed").is_in(message)
    authority.sign_host(machine.host_key, machine.address)
    machine.sshd.restart()
    assert workstation.attempt(connection)["ready"]
