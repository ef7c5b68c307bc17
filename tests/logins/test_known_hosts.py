"""known_hosts files: read as OpenSSH reads them, and never written."""

import base64
import random
import shlex
import subprocess

import pytest
from lab import PluginError, in_background, wait_until
from lab.authority import Authority
from lab.hints import Hint
from lab.tools import tool
from lab.usage import cpu_seconds

# The file, and whether strict checking admits the host. The host has a certificate from `ca`.
FILES = {
    "host-and-port": ("{name} {key}", True),
    "another-port": ("[{host}]:1 {key}", False),
    "another-host": ("[127.0.0.1]:{port} {key}", False),
    "without-the-port": ("{host} {key}", True),
    "hashed": ("{name} {key}", True),
    "hashed-wrong-key": ("{name} {other}", False),
    "list": ("web.example,{name} {key}", True),
    "wildcards": ("[12?.*]:{port} {key}", True),
    "negated": ("[127.*]:{port},!{name} {key}", False),
    "wrong-key": ("{name} {other}", False),
    "old-and-new-key": ("{name} {other}\n{name} {key}", True),
    "untidy": ("# hosts\r\n\r\nrubbish\r\n  {name}\t{key} web\r", True),
    "revoked": ("{name} {key}\n@revoked * {key}", False),
    "another-revoked": ("@revoked * {other}\n{name} {key}", True),
    "authority": ("@cert-authority [127.*]:{port} {ca}", True),
    "authority-for-others": ("@cert-authority *.example {ca}", False),
    "authority-revoked": ("@cert-authority * {ca}\n@revoked * {ca}", False),
    "authority-unmarked": ("* {ca}", False),
    "empty": ("", False),
}
REFUSED_BY_DEFAULT = {
    "hashed-wrong-key",
    "wrong-key",
    "revoked",
    "authority-revoked",
    "authority-unmarked",
}


@pytest.fixture(scope="module")
def authority(lab):
    return Authority(lab.new_key())


@pytest.fixture(scope="module")
def stranger(lab):
    return lab.new_key()


@pytest.fixture(scope="module")
def machine(lab, authority):
    machine = lab.machine(sshd=False)
    certificate = authority.sign_host(machine.host_key, machine.address)
    machine.sshd.config = [f"HostCertificate {certificate}"]
    machine.sshd.start()
    return machine


def entry(machine, key):
    return f"{machine.sshd.known_hosts_name} {key.public}"


def ssh_admits(machine, known_hosts, *options):
    """Of two values for one option, the first counts."""
    usual = [f"UserKnownHostsFile={known_hosts}", "StrictHostKeyChecking=yes", "UpdateHostKeys=no"]
    options = [*options, *usual]
    command = [tool("ssh"), "-F", machine.ssh_config(), *(f"-o{each}" for each in options)]
    done = subprocess.run([*command, "-n", machine.address, "true"], capture_output=True)
    return done.returncode == 0


def write_case(builtin, machine, authority, stranger, case):
    template, _ = FILES[case]
    names = {"name": machine.sshd.known_hosts_name, "host": machine.address, "port": machine.port}
    keys = {"key": machine.host_key.public, "other": stranger.public, "ca": authority.key.public}
    path = builtin.write("fleet", template.format(**names, **keys))
    if case.startswith("hashed"):
        subprocess.run([tool("ssh-keygen"), "-H", "-f", path], check=True, capture_output=True)
        assert path.read_text().startswith("|1|")
    return path


@pytest.mark.parametrize("case", FILES)
def test_the_default_decides_as_ssh_does(builtin, openssh, machine, authority, stranger, case):
    path = write_case(builtin, machine, authority, stranger, case)
    # ssh adds a new host to the file.
    copy = builtin.write("copy", path.read_text())
    admitted = ssh_admits(machine, copy, "StrictHostKeyChecking=accept-new")
    assert admitted == (case not in REFUSED_BY_DEFAULT)
    for client in (builtin, openssh):
        client.configure(f"UserKnownHostsFile {path}")
        if admitted:
            assert client.whoami(machine) == "root"
        else:
            with machine.sshd.expecting_no_credentials():
                assert "(host key)" in client.final_error(machine)


@pytest.mark.parametrize("case", FILES)
def test_strict_checking_decides_as_ssh_does(builtin, openssh, machine, authority, stranger, case):
    path, admitted = write_case(builtin, machine, authority, stranger, case), FILES[case][1]
    assert ssh_admits(machine, path) == admitted

    trust = {"hostKeyChecking": "strict", "knownHostsPath": str(path)}
    for client in (builtin, openssh):
        if admitted:
            assert client.whoami(machine, **trust) == "root"
        else:
            with machine.sshd.expecting_no_credentials():
                assert "(host key)" in client.error(machine, **trust)


@pytest.mark.parametrize("chosen_by", ["input", "ssh_config"])
def test_strict_checking_needs_a_known_key(client, server, chosen_by):
    strict = {"hostKeyChecking": "strict"} if chosen_by == "input" else {}
    if chosen_by == "ssh_config":
        client.configure("StrictHostKeyChecking yes")
    with server.sshd.expecting_no_credentials():
        error = client.final_error(server, **strict)
    assert server.host_key.fingerprint in error and "`hostKey`" in error
    client.write("known_hosts", entry(server, server.host_key))
    assert client.whoami(server, **strict) == "root"


def test_the_input_wins_over_strict_host_key_checking(client, machine):
    client.configure("StrictHostKeyChecking yes")
    assert client.whoami(machine, hostKeyChecking="accept-new") == "root"


def test_ssh_config_can_name_the_files(client, machine):
    path = client.write("second file", entry(machine, machine.host_key))
    client.configure(f'UserKnownHostsFile {client.home}/absent "{path}"')
    assert client.whoami(machine, hostKeyChecking="strict") == "root"


def test_a_changed_key_is_refused_until_its_entry_is_dropped(client, machine, stranger):
    client.write("known_hosts", entry(machine, stranger))
    with machine.sshd.expecting_no_credentials():
        error = Hint("drop the old entry with").is_in(client.final_error(machine))
    assert stranger.fingerprint in error and machine.host_key.fingerprint in error
    program, *arguments = shlex.split(error.partition("entry with: ")[2].splitlines()[0])
    subprocess.run([tool(program), *arguments], check=True, capture_output=True)
    assert client.whoami(machine) == "root" and client.warnings == ""


@pytest.mark.parametrize(
    "option", ["StrictHostKeyChecking=no", "NoHostAuthenticationForLocalhost=yes"]
)
def test_a_changed_key_only_warns_where_ssh_gets_in(client, machine, stranger, option):
    path = client.write("known_hosts", entry(machine, stranger))
    assert ssh_admits(machine, path, option)
    client.configure(option)
    assert client.whoami(machine) == "root"
    assert str(path) in client.warnings and machine.host_key.fingerprint in client.warnings
    for checking in ("strict", "accept-new"):
        assert "(host key)" in client.error(machine, hostKeyChecking=checking)


def test_no_password_goes_to_a_host_whose_key_has_changed(builtin, machine, stranger):
    builtin.write("known_hosts", entry(machine, stranger))
    builtin.configure("StrictHostKeyChecking no")
    with machine.sshd.expecting_no_credentials():
        assert "(host key)" in builtin.final_error(machine, privateKey=None, password="secret")


def test_there_is_no_warning_without_a_contradiction(client, machine, stranger):
    for line, checking in [
        (f"web.example {stranger.public}", "accept-new"),
        (entry(machine, machine.host_key), "accept-new"),
        (entry(machine, stranger), "off"),
    ]:
        client.write("known_hosts", line)
        assert client.whoami(machine, hostKeyChecking=checking) == "root"
        assert client.warnings == ""


def test_accept_new_obeys_a_named_file(client, machine, stranger):
    path = client.write("fleet", f"web.example {stranger.public}")
    assert client.whoami(machine, knownHostsPath="~/.ssh/fleet") == "root"
    client.write("fleet", entry(machine, stranger))
    with machine.sshd.expecting_no_credentials():
        error = client.error(machine, knownHostsPath="~/.ssh/fleet")
    for expected in (str(path), stranger.fingerprint, machine.host_key.fingerprint, "hint:"):
        assert expected in error


def test_a_revoked_key_fails_at_once_under_accept_new(client, machine):
    client.write("known_hosts", f"@revoked * {machine.host_key.public}")
    with machine.sshd.expecting_no_credentials():
        assert "revoked" in client.final_error(machine).lower()


def test_no_file_is_ever_written(lab, client):
    def files():
        return {path: path.read_bytes() for path in client.home.rglob("*") if path.is_file()}

    # With these settings ssh would add a new host, and the second key of a known one.
    machine = lab.machine(host_key_kinds=["ed25519", "ecdsa"])
    client.configure("StrictHostKeyChecking accept-new", "UpdateHostKeys yes")
    empty, known = client.write("empty"), client.write("known", entry(machine, machine.host_key))
    before = files()
    for path in (None, str(empty), str(known)):
        assert client.whoami(machine, knownHostsPath=path) == "root"
    assert files() == before


def test_the_warning_comes_once_even_if_every_login_fails(client, machine, stranger):
    path = client.write("known_hosts", entry(machine, stranger))
    client.configure("StrictHostKeyChecking no")
    connection = client.connection(machine, privateKey=stranger.private)
    before = machine.sshd.connections()
    with client.plugin() as plugin:
        wait = in_background(lambda: plugin.wait_for_ssh(connection, timeoutSeconds=120))
        plugin.engine.wait_for(str(path), "WARNING")
        wait_until(lambda: machine.sshd.connections() >= before + 2, "a second attempt")
        wait_until(lambda: not machine.sshd.session_processes(), "that attempt to end")
        plugin.cancel()
        assert wait.exception()
    warnings = [each for each in plugin.engine.entries if each.severity == "WARNING"]
    assert sum(str(path) in each.message for each in warnings) == 1


def test_an_authority_in_a_named_file_demands_a_certificate(lab, client, machine, authority):
    trust = {"knownHostsPath": str(client.write("fleet", authority.known_hosts_line()))}
    assert client.whoami(machine, **trust) == "root"
    unsigned = lab.machine()
    with unsigned.sshd.expecting_no_credentials():
        assert "@cert-authority" in client.error(unsigned, **trust)
    client.write("fleet", authority.known_hosts_line("*.example"))
    assert client.whoami(unsigned, **trust) == "root"


def hashed_strangers(key, size):
    """About that many bytes of hashed entries, for no host that exists."""
    noise = random.Random(0)

    def line():
        salt, digest = (base64.b64encode(noise.randbytes(20)).decode() for _ in range(2))
        return f"|1|{salt}|{digest} {key.public}"

    return [line() for _ in range(size // len(line()))]


def test_a_file_of_10_mb_is_parsed_once_for_20_waits(builtin, machine, stranger):
    own_line = f"{machine.sshd.known_hosts_name} {machine.host_key.public}"
    builtin.write("known_hosts", *hashed_strangers(stranger, 10_000_000), own_line)
    connection = machine.connection(hostKeyChecking="strict", perDialTimeout=0)

    def cost(count):
        with builtin.plugin() as plugin:
            # With a check, each wait logs in by itself.
            waits = plugin.start_waits([connection] * count, until={"command": "true"})
            assert all(wait.result()["ready"] for wait in waits)
            return cpu_seconds(plugin)

    assert cost(20) < 6 * cost(1) + 0.5


@pytest.mark.parametrize("change", ["rewritten", "replaced", "removed"])
def test_the_next_wait_sees_a_changed_file(builtin, machine, stranger, change):
    name = machine.sshd.known_hosts_name
    file = builtin.write("known_hosts", f"{name} {machine.host_key.public}")
    connection = machine.connection(hostKeyChecking="strict")
    with builtin.plugin() as plugin:
        assert plugin.wait_for_ssh(connection, timeoutSeconds=0)["ready"]
        # The new text is as long as the old.
        if change == "rewritten":
            builtin.write("known_hosts", f"{name} {stranger.public}")
        elif change == "replaced":
            builtin.write("draft", f"{name} {stranger.public}").replace(file)
        else:
            file.unlink()
        with pytest.raises(PluginError, match=r"\(host key\)"):
            plugin.wait_for_ssh(connection, timeoutSeconds=0)
