"""The whole message for each failure from the key exchange to the login."""

import re
import shutil
import subprocess

import pytest
from lab import PluginError
from lab.tools import tool


def known_hosts(lab, machine, key, marker=""):
    file = lab.folder("trust") / "known_hosts"
    file.write_text(f"{marker}[{machine.address}]:{machine.port} {key.public}\n")
    return str(file)


@pytest.mark.parametrize(
    "config", ["KexAlgorithms diffie-hellman-group14-sha1", "Ciphers aes128-cbc"]
)
def test_no_common_algorithm(lab, workstation, pinned, config):
    machine = lab.machine(sshd_config=[config])
    message = workstation.failure(machine.connection())
    if workstation.client == "openssh":
        message = re.sub(r"(we offer:) .*", r"\1 <this version's list>", message)
    pinned(message)


def test_host_key_is_not_the_given_one(lab, workstation, target, pinned):
    pinned(workstation.failure(target.connection(hostKey=lab.key.public)))


def test_host_key_is_not_the_known_one(lab, workstation, target, pinned):
    pinned(workstation.failure(target.connection(knownHostsPath=known_hosts(lab, target, lab.key))))


def test_host_key_is_revoked(lab, workstation, target, pinned):
    file = known_hosts(lab, target, target.host_key, "@revoked ")
    pinned(workstation.failure(target.connection(knownHostsPath=file)))


def test_host_is_unknown_and_checking_is_strict(workstation, target, pinned):
    workstation.ssh_config.write_text("GlobalKnownHostsFile none\n")
    pinned(workstation.failure(target.connection(hostKeyChecking="strict")))


def test_host_key_is_not_the_one_in_state(lab, workstation, machine, target, pinned):
    first = {"connection": workstation.using(target.connection()), "timeoutSeconds": 0}
    ready = lab.plugin().create("SshReady", first)
    with pytest.raises(PluginError) as error:
        lab.plugin().update(ready, {"connection": workstation.using(machine.connection())})
    pinned(str(error.value))


def test_key_is_rejected(lab, workstation, target, pinned):
    pinned(workstation.failure(target.connection(privateKey=lab.key.private)))


def test_no_credentials_at_all(workstation, target, pinned):
    message = workstation.failure(target.connection(privateKey=None))
    if workstation.client == "openssh":
        message = re.sub(r"(key files not found:) .*id_ed25519.*", r"\1 <ssh's defaults>", message)
    pinned(message)


def test_ssh_config_needs_the_real_ssh(builtin, target, pinned):
    builtin.ssh_config.write_text(f"Match exec true\n  IdentityFile {target.key.path}\n")
    pinned(builtin.failure(target.connection(privateKey=None)))


def test_agent_is_gone(lab, builtin, target, pinned):
    gone = str(lab.folder("agent") / "socket")
    pinned(builtin.failure(target.connection(privateKey=None, agentSocketPath=gone)))


def test_password_is_rejected(builtin, target, pinned):
    pinned(builtin.failure(target.connection(privateKey=None, password="hunter2")))


def test_server_takes_no_passwords(lab, builtin, pinned):
    machine = lab.machine(sshd_config=["PasswordAuthentication no"])
    pinned(builtin.failure(machine.connection(privateKey=None, password="hunter2")))


def test_second_method_is_required(lab, workstation, pinned):
    machine = lab.machine(sshd_config=["AuthenticationMethods publickey,password"])
    pinned(workstation.failure(machine.connection()))


def test_server_disconnects(lab, workstation, target, pinned):
    banner = lab.folder("banner") / "banner"
    banner.write_text("Authorized use only.\n")
    machine = lab.machine(sshd_config=["MaxAuthTries 1", f"Banner {banner}"])
    pinned(workstation.failure(machine.connection(privateKey=target.key.private)))


def test_system_is_booting(lab, workstation, pinned):
    machine = lab.machine(sshd_config=["UsePAM yes"])
    machine.accounts.add("deploy", keys=[lab.key])
    machine.sandbox.path("/run/nologin").write_text("System is booting up.\n")
    pam = machine.folder / "etc/pam.d/sshd"
    pam.write_text("account required pam_nologin.so file=/run/nologin\n" + pam.read_text())
    pinned(workstation.failure(machine.connection(user="deploy")))


def test_certificate_has_expired(lab, builtin, target, pinned):
    key = lab.folder("certified") / "id"
    shutil.copy(target.key.path, key)
    shutil.copy(f"{target.key.path}.pub", f"{key}.pub")
    options = ["-q", "-s", lab.key.path, "-I", "ci", "-n", "root", "-V", "20200101Z:20200102Z"]
    subprocess.run([tool("ssh-keygen"), *options, f"{key}.pub"], check=True)
    certificate = key.with_name("id-cert.pub").read_text()
    pinned(builtin.failure(target.connection(certificate=certificate)))
