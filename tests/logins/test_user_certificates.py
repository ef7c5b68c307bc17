"""User certificates, on a host that trusts an authority and none of the keys themselves."""

import pytest
from lab import in_background, wait_until
from lab.authority import Authority

PAST = "20200101000000:20200102030405"


@pytest.fixture(scope="module")
def authority(lab):
    return Authority(lab.new_key())


@pytest.fixture(scope="module")
def machine(lab, authority):
    return lab.machine(sshd_config=[authority.sshd_line])


@pytest.fixture
def key(lab):
    return lab.new_key()


@pytest.mark.parametrize(
    "kind", [("ed25519",), ("ecdsa",), ("rsa", "-b", "2048")], ids=lambda kind: kind[0]
)
def test_the_key_may_be_inline_in_a_file_or_in_the_agent(
    lab, client, machine, authority, start_agent, kind
):
    key = lab.new_key(*kind)
    agent = start_agent(key)
    certificate = authority.sign_user(key).rename(client.home / "signed by ca.pub")
    assert "(login)" in client.error(machine, privateKey=key.private)
    for source in (
        {"privateKey": key.private},
        {"privateKey": None, "privateKeyPath": str(key.path)},
        {"privateKey": None, "agentSocketPath": agent.socket},
    ):
        for form in (certificate.read_text(), str(certificate)):
            assert client.whoami(machine, **source, certificate=form) == "root"


def test_the_certificate_beside_a_key_file_is_loaded_by_itself(client, machine, authority, key):
    authority.sign_user(key)
    assert client.whoami(machine, privateKey=None, privateKeyPath=str(key.path)) == "root"


def test_the_certificate_beside_a_usual_key_is_loaded_by_itself(client, machine, authority, key):
    client.write("id_ed25519", key.private)
    client.write("id_ed25519-cert.pub", authority.sign_user(key).read_text())
    assert client.whoami(machine, privateKey=None) == "root"


def test_a_certificate_held_by_the_agent_is_used(client, machine, authority, start_agent, key):
    authority.sign_user(key)
    client.environment["SSH_AUTH_SOCK"] = start_agent(key).socket
    assert client.whoami(machine, privateKey=None) == "root"


def test_ssh_config_can_name_the_certificate(client, machine, authority, key):
    certificate = authority.sign_user(key).rename(client.home / "signed.pub")
    client.configure(f"IdentityFile {key.path}", f"CertificateFile {certificate}")
    assert client.whoami(machine, privateKey=None) == "root"


def test_a_host_that_knows_no_certificates_still_gets_the_key(client, dropbear, authority):
    certificate = authority.sign_user(dropbear.key).rename(client.home / "signed.pub")
    assert client.whoami(dropbear, certificate=str(certificate)) == "root"


def test_an_expired_certificate_fails_at_once_and_says_when(client, machine, authority, key):
    certificate = authority.sign_user(key, valid=PAST)
    for given in (
        {"privateKey": key.private, "certificate": certificate.read_text()},
        {"privateKey": key.private, "certificate": str(certificate)},
        {"privateKey": None, "privateKeyPath": str(key.path)},
    ):
        assert "expired at 2020-01-02 03:04:05 UTC" in client.final_error(machine, **given)


def test_an_expired_certificate_in_the_agent_says_when(
    client, machine, authority, start_agent, key
):
    authority.sign_user(key, valid=PAST)
    error = client.error(machine, privateKey=None, agentSocketPath=start_agent(key).socket)
    assert "expired at 2020-01-02 03:04:05 UTC" in error


def test_a_stale_certificate_beside_an_accepted_key_does_no_harm(client, machine, authority, key):
    user = f"stale-{client.name}"
    machine.accounts.add(user, keys=[key])
    authority.sign_user(key, user, valid=PAST)
    assert client.whoami(machine, user=user, privateKey=None, privateKeyPath=str(key.path)) == user


def test_a_certificate_for_another_user_shows_its_principals(client, machine, authority, key):
    certificate = authority.sign_user(key, "backup-robot").read_text()
    error = client.error(machine, privateKey=key.private, certificate=certificate)
    assert "(login)" in error and "backup-robot" in error


def test_a_certificate_that_cannot_work_is_named_at_once(lab, client, machine, authority, key):
    for certificate in (
        authority.sign_user(lab.new_key()).read_text(),
        authority.sign_host(key, "root").read_text(),
        key.public,
        key.private,
        str(client.home / "absent-cert.pub"),
    ):
        error = client.final_error(machine, privateKey=key.private, certificate=certificate)
        assert "certificate`" in error
        assert not key.appears_in(error)


def test_an_expired_certificate_for_another_key_does_not_end_the_wait(
    lab, client, machine, authority, start_agent, key
):
    user, late = f"late-{client.name}", lab.new_key()
    machine.accounts.add(user)
    authority.sign_user(key, user, valid=PAST)
    agent = start_agent(key, late)
    connection = client.connection(
        machine, user=user, privateKey=None, agentSocketPath=agent.socket
    )
    with client.plugin() as plugin:
        wait = in_background(lambda: plugin.wait_for_ssh(connection, timeoutSeconds=60))
        wait_until(lambda: wait.done() or "(login)" in plugin.engine.messages(), "a rejection")
        machine.accounts.authorize(late, user=user)
        assert wait.result()["attempts"] >= 2
