"""`RevokedHostKeys` in ssh_config, with `ssh` as the judge."""

import subprocess

import pytest
from lab.authority import Authority
from lab.hints import Hint
from lab.tools import tool

# The text, how ssh-keygen makes a binary list of it if it does, and whether the host gets through.
LISTS = {
    "empty": ("", None, True),
    "another-key": ("# old\n\n{other}", None, True),
    "its-key": ("{other}\n{key} web", None, False),
    "its-authority": ("{ca}", None, False),
    "binary-another-key": ("key: {other}", [], True),
    "binary-key": ("key: {key}", [], False),
    "binary-sha1": ("sha1: {key}", [], False),
    "binary-sha256": ("sha256: {key}", [], False),
    "binary-authority": ("key: {ca}", [], False),
    "serial": ("serial: 70", ["-s", "{ca_file}"], False),
    "serial-range": ("serial: 1-9000", ["-s", "{ca_file}"], False),
    "serial-bitmap": ("serial: 61\nserial: 63\nserial: 70\nserial: 72", ["-s", "{ca_file}"], False),
    "other-serials": ("serial: 61\nserial: 63\nserial: 69\nserial: 71", ["-s", "{ca_file}"], True),
    "another-authoritys-serial": ("serial: 70", ["-s", "{other_file}"], True),
    "key-id": ("id: lab", ["-s", "none"], False),
    "another-key-id": ("id: web", ["-s", "{ca_file}"], True),
}


@pytest.fixture(scope="module")
def authority(lab):
    return Authority(lab.new_key())


@pytest.fixture(scope="module")
def machine(lab, authority):
    machine = lab.machine(sshd=False)
    certificate = authority.sign_host(machine.host_key, machine.address, serial=70)
    machine.sshd.reconfigure(f"HostCertificate {certificate}")
    return machine


@pytest.mark.parametrize("case", LISTS)
def test_a_list_decides_as_it_does_for_ssh(lab, builtin, openssh, machine, authority, case):
    (text, options, admitted), other = LISTS[case], lab.new_key()
    keys = {"key": machine.host_key.public, "other": other.public, "ca": authority.key.public}
    path = builtin.write("revoked", text.format(**keys))
    if options is not None:
        files = {"ca_file": f"{authority.key.path}.pub", "other_file": f"{other.path}.pub"}
        making = ["-k", "-f", f"{path}.krl", *(each.format(**files) for each in options), path]
        subprocess.run([tool("ssh-keygen"), *making], check=True, capture_output=True)
        path = f"{path}.krl"
    ssh = [tool("ssh"), "-F", machine.ssh_config(), f"-oRevokedHostKeys={path}", "-n"]
    done = subprocess.run([*ssh, machine.address, "true"], capture_output=True)
    assert (done.returncode == 0) == admitted

    for client in (builtin, openssh):
        client.configure(f"RevokedHostKeys {path}")
        if admitted:
            assert client.whoami(machine) == "root"
        else:
            with machine.sshd.expecting_no_credentials():
                assert str(path) in client.final_error(machine)


def test_a_list_that_cannot_be_read_is_an_error(lab, client):
    machine = lab.machine()
    hint, path = Hint("an empty file revokes nothing"), client.home / "revoked"
    client.configure(f"RevokedHostKeys {path}")
    assert "cannot be read" in hint.is_in(client.error(machine, hostKeyChecking="off"))
    path.write_bytes(b"SSHKRL\n\0\0\0\0\1 cut short")
    assert "damaged" in hint.is_in(client.error(machine))
    path.write_text("# fine\nrubbish\n")
    assert "no public key on line 2" in hint.is_in(client.error(machine))
    path.write_text("")
    assert client.whoami(machine) == "root"
