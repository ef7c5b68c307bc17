"""Private keys in every format and state that people have them in."""

import functools
import shutil
import subprocess
import textwrap

import pytest
from lab.tools import tool

PASSPHRASE = "open sesame $(x) 'é'"
# The kind of key, the tool that writes the format, its option, and how the plain file starts.
FORMATS = {
    "openssh-ed25519": ("ed25519", "ssh-keygen", "RFC4716", "-----BEGIN OPENSSH"),
    "openssh-p384": ("p384", "ssh-keygen", "RFC4716", "-----BEGIN OPENSSH"),
    "openssh-rsa": ("rsa", "ssh-keygen", "RFC4716", "-----BEGIN OPENSSH"),
    "pkcs1": ("rsa", "ssh-keygen", "PEM", "-----BEGIN RSA"),
    "sec1-p256": ("p256", "ssh-keygen", "PEM", "-----BEGIN EC"),
    "sec1-p521": ("p521", "ssh-keygen", "PEM", "-----BEGIN EC"),
    "pkcs8-rsa": ("rsa", "ssh-keygen", "PKCS8", "-----BEGIN PRIVATE"),
    "pkcs8-p256": ("p256", "ssh-keygen", "PKCS8", "-----BEGIN PRIVATE"),
    "putty2": ("rsa", "puttygen", "version=2", "PuTTY-User-Key-File-2"),
    "putty3": ("ed25519", "puttygen", "version=3,passes=1", "PuTTY-User-Key-File-3"),
}
ONE_OF_EACH = ["openssh-ed25519", "pkcs1", "sec1-p256", "pkcs8-p256", "putty3"]
MANGLINGS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "indented": lambda text: "\n" + textwrap.indent(text, "    "),
    "trailing-spaces": lambda text: text.replace("\n", "  \n"),
    "bom": lambda text: "\ufeff" + text,
    "literal-backslash-n": lambda text: text.replace("\n", "\\n"),
    "no-last-newline": str.rstrip,
}


@pytest.fixture(scope="module")
def keys(lab, machine, dropbear):
    """A key of each kind, which both servers accept."""
    keys = {f"p{bits}": lab.new_key("ecdsa", "-b", bits) for bits in ("256", "384", "521")}
    keys |= {"ed25519": lab.key, "rsa": lab.new_key("rsa", "-b", "2048")}
    for server in (machine, dropbear):
        server.accounts.authorize(*keys.values())
    return keys


@pytest.fixture(scope="module")
def key_file(lab, keys):
    """Writes an accepted key in one of FORMATS, with no .pub file beside it."""

    @functools.cache
    def write(name, passphrase=""):
        kind, program, option, start = FORMATS[name]
        path = lab.folder("format") / "my key"
        if program == "puttygen":
            phrase = path.with_name("passphrase")
            phrase.write_text(passphrase)
            options = [keys[kind].path, "--ppk-param", option, "--new-passphrase", phrase, "-o"]
        else:
            shutil.copy(keys[kind].path, path)
            options = ["-p", "-a", "1", "-m", option, "-N", passphrase, "-f"]
        subprocess.run([tool(program), *options, path], check=True, stdout=subprocess.DEVNULL)
        assert passphrase or path.read_text().startswith(start)
        return path

    return write


@pytest.mark.parametrize("name", FORMATS)
def test_a_plain_key_inline_and_an_encrypted_one_by_path(client, machine, key_file, name):
    assert client.whoami(machine, privateKey=key_file(name).read_text()) == "root"
    by_path = {"privateKey": None, "privateKeyPath": str(key_file(name, PASSPHRASE))}
    assert client.whoami(machine, **by_path, privateKeyPassword=PASSPHRASE) == "root"


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_a_plain_key_by_path_and_an_encrypted_one_inline(client, dropbear, key_file, name):
    assert client.whoami(dropbear, privateKey=None, privateKeyPath=str(key_file(name))) == "root"
    text = key_file(name, PASSPHRASE).read_text()
    assert client.whoami(dropbear, privateKey=text, privateKeyPassword=PASSPHRASE) == "root"


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_missing_and_wrong_passphrases_get_different_errors(client, machine, key_file, name):
    path, before = key_file(name, PASSPHRASE), machine.sshd.connections()
    for field, value in (("privateKey", path.read_text()), ("privateKeyPath", str(path))):
        given = {"privateKey": None, field: value}
        missing = client.final_error(machine, **given)
        wrong = client.final_error(machine, **given, privateKeyPassword="hunter2")
        assert "no passphrase was given" in missing
        assert "the passphrase is wrong" in wrong
        assert field in missing and field in wrong
        assert "hunter2" not in wrong
    assert machine.sshd.connections() == before


@pytest.mark.parametrize("mangling", MANGLINGS)
def test_mangled_text_works_like_the_clean_key(client, machine, key_file, mangling):
    mangle = MANGLINGS[mangling]
    assert client.whoami(machine, privateKey=mangle(machine.key.private)) == "root"
    path = client.write("mangled")
    path.write_text(mangle(key_file("sec1-p256").read_text()))
    assert client.whoami(machine, privateKey=None, privateKeyPath=str(path)) == "root"


@pytest.mark.parametrize("mistake", ["public key", "path", "empty"])
def test_what_is_not_a_private_key_is_named_and_not_echoed(client, machine, mistake):
    value = {"public key": machine.key.public, "path": str(machine.key.path), "empty": ""}[mistake]
    before = machine.sshd.connections()
    error = client.final_error(machine, privateKey=value)
    headline = error.splitlines()[0]
    assert "connection.privateKey`" in headline and mistake in headline
    assert not any(word in error for word in value.split()[-1:])
    assert machine.sshd.connections() == before


def test_a_path_may_start_with_a_tilde(client, machine):
    client.write("deploy", machine.key.private)
    assert client.whoami(machine, privateKey=None, privateKeyPath="~/.ssh/deploy") == "root"


def test_a_file_that_holds_no_key_is_named_at_once(client, machine):
    huge = client.write("huge", "A" * 5_000_000)
    for path, problem in [
        (client.home / "absent", "no such file"),
        (client.home, "directory"),
        (f"{machine.key.path}.pub", "public key"),
        (huge, "large"),
    ]:
        error = client.final_error(machine, privateKey=None, privateKeyPath=str(path))
        assert "privateKeyPath" in error and problem in error.lower()


def test_a_key_pasted_into_the_path_field_is_not_echoed(client, machine):
    error = client.final_error(machine, privateKey=None, privateKeyPath=machine.key.private)
    assert "privateKeyPath" in error
    assert not machine.key.appears_in(error)


def test_a_rejected_key_is_shown_by_fingerprint(lab, client, server):
    stranger = lab.new_key()
    error = client.error(server, privateKey=stranger.private)
    for expected in ("(login)", "publickey", stranger.fingerprint, "hint:"):
        assert expected in error
    assert not stranger.appears_in(error)
