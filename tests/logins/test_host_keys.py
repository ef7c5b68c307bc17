"""`hostKey`, `hostKeyChecking`, host certificates and the pin in state."""

import subprocess

import pytest
from lab import PluginError
from lab.authority import Authority
from lab.tools import tool

KINDS = ["ed25519", "ecdsa", "rsa"]
FORMS = {
    "public-key": lambda name, key: key.public,
    "with-comment-and-crlf": lambda name, key: f"  {key.public} root@web\r\n",
    "fingerprint": lambda name, key: key.fingerprint,
    "known-hosts-line": lambda name, key: f"{name} {key.public}",
}


@pytest.fixture(scope="module")
def machine(lab):
    machine = lab.machine(sshd=False, host_key_kinds=KINDS[:2])
    machine.sshd.host_keys.append(lab.new_key("rsa", "-b", "2048"))
    machine.sshd.start()
    return machine


@pytest.fixture(scope="module")
def stranger(lab):
    return lab.new_key()


@pytest.fixture(scope="module")
def authority(lab):
    return Authority(lab.new_key())


@pytest.fixture(scope="module")
def certified(lab, authority):
    """Restarts one machine with a new host certificate. HOST stands for its address."""
    machine = lab.machine(sshd=False)

    def restart(principals="HOST", **validity):
        names = principals.replace("HOST", machine.address)
        certificate = authority.sign_host(machine.host_key, names, **validity)
        machine.sshd.config = [f"HostCertificate {certificate}"]
        machine.sshd.restart()
        return machine

    return restart


@pytest.mark.parametrize("form", FORMS)
def test_each_form_admits_the_host_and_no_other(client, server, stranger, form):
    name = server.sshd.known_hosts_name
    assert client.whoami(server, hostKey=FORMS[form](name, server.host_key)) == "root"
    with server.sshd.expecting_no_credentials():
        error = client.error(server, hostKey=FORMS[form](name, stranger))
    for expected in ("(host key)", stranger.fingerprint, "hint:", "`hostKey`"):
        assert expected in error
    assert any(key.fingerprint in error for key in server.sshd.host_keys)


@pytest.mark.parametrize("form", ["public", "fingerprint"])
@pytest.mark.parametrize("kind", KINDS[1:])
def test_any_of_the_hosts_key_types_may_be_given(client, machine, kind, form):
    key = machine.sshd.host_keys[KINDS.index(kind)]
    result = client.attempt(machine.connection(hostKey=getattr(key, form)))
    assert (result["hostKey"], result["hostKeyFingerprint"]) == (key.public, key.fingerprint)


@pytest.mark.parametrize("options", [[], ["-H"]], ids=["plain", "hashed"])
def test_the_output_of_ssh_keyscan_works_whole(client, machine, options):
    command = [tool("ssh-keyscan"), *options, "-p", str(machine.port), machine.address]
    scan = subprocess.check_output(command, stderr=subprocess.STDOUT, text=True)
    assert client.whoami(machine, hostKey=scan) == "root"


def test_one_of_several_lines_is_enough(client, machine, stranger):
    lines = f"{stranger.public}\n\n# since the rebuild\n{machine.host_key.fingerprint}\n"
    assert client.whoami(machine, hostKey=lines) == "root"


def test_a_mismatch_sends_no_password(builtin, server, stranger):
    with server.sshd.expecting_no_credentials():
        error = builtin.error(server, privateKey=None, password="hunter2", hostKey=stranger.public)
    assert "no credentials were sent" in error


@pytest.mark.parametrize("checking", ["accept-new", "strict", "off"])
def test_a_given_key_rules_whatever_the_checking(client, machine, stranger, checking):
    client.write("known_hosts", f"{machine.sshd.known_hosts_name} {stranger.public}")
    right, wrong = machine.host_key.public, stranger.public
    assert client.whoami(machine, hostKey=right, hostKeyChecking=checking) == "root"
    assert client.warnings == ""
    assert "(host key)" in client.error(machine, hostKey=wrong, hostKeyChecking=checking)


def test_a_host_certificate_is_trusted_through_its_authority(client, certified, authority):
    machine = certified("web.example,HOST")
    line = authority.known_hosts_line(machine.sshd.known_hosts_name)
    for trust in (
        {"hostKey": authority.known_hosts_line()},
        {"hostKey": line},
        {"knownHostsPath": str(client.write("authorities", line)), "hostKeyChecking": "strict"},
    ):
        assert client.attempt(machine.connection(**trust))["hostKey"] == machine.host_key.public


def test_a_certified_host_still_matches_its_bare_key(client, certified):
    machine = certified()
    assert client.attempt(machine.connection())["hostKey"] == machine.host_key.public
    for form in (machine.host_key.public, machine.host_key.fingerprint):
        assert client.whoami(machine, hostKey=form) == "root"


@pytest.mark.parametrize(
    ("flaw", "evidence"),
    [({"principals": "db.example"}, "principal|db.example"), ({"valid": "-2d:-1d"}, "expired")],
    ids=["another-name", "expired"],
)
def test_a_flawed_host_certificate_is_refused(client, certified, authority, flaw, evidence):
    machine = certified(**flaw)
    connection = machine.connection(hostKey=authority.known_hosts_line())
    with machine.sshd.expecting_no_credentials(), pytest.raises(PluginError, match=evidence):
        client.attempt(connection)


def test_an_authority_admits_only_hosts_that_it_signed(
    client, certified, machine, authority, stranger
):
    for host, trusted in ((certified(), Authority(stranger)), (machine, authority)):
        with host.sshd.expecting_no_credentials():
            assert "(host key)" in client.error(host, hostKey=trusted.known_hosts_line())


def test_the_principal_is_checked_against_the_host_key_alias(client, certified, authority):
    client.configure("HostKeyAlias web.example")
    client.write("known_hosts", authority.known_hosts_line("*.example"))
    assert client.whoami(certified("web.example"), hostKeyChecking="strict") == "root"


def test_the_pin_outlasts_a_new_key_type_but_not_a_new_key(lab, client, stranger):
    machine = lab.machine(host_key_kinds=["ecdsa"])
    first = machine.host_key

    def update(ready, **changes):
        inputs = {"connection": client.connection(machine, **changes), "timeoutSeconds": 20}
        with client.plugin() as plugin:
            # A new check makes it dial, and leaves the pin alone.
            return plugin.update(ready, inputs | {"until": {"command": "true"}})

    with client.plugin() as plugin:
        ready = plugin.create("SshReady", {"connection": client.connection(machine)})
    machine.sshd.host_keys = [stranger, first]
    machine.sshd.restart()
    assert update(ready).outputs["hostKey"] == first.public

    machine.sshd.host_keys = [stranger]
    machine.sshd.restart()
    with machine.sshd.expecting_no_credentials(), pytest.raises(PluginError) as error:
        update(ready)
    for expected in (first.fingerprint, stranger.fingerprint, "triggers"):
        assert expected in str(error.value)
    assert update(ready, hostKeyChecking="off").outputs["hostKey"] == stranger.public
