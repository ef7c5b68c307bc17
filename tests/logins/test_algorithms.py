"""Servers that offer few algorithms, or only old ones."""

import pytest


@pytest.fixture(scope="module")
def rsa_key(lab):
    return lab.new_key("rsa", "-b", "2048")


@pytest.fixture(scope="module")
def offering(lab, rsa_key):
    """Restarts one machine with the given lines of sshd_config."""
    machine = lab.machine(sshd=False, host_key_kinds=["ed25519", "ecdsa"])
    machine.sshd.host_keys.append(rsa_key)
    machine.accounts.authorize(lab.key, rsa_key)

    def restart(*config):
        machine.sshd.config = list(config)
        machine.sshd.restart()
        return machine

    return restart


def test_a_host_with_only_sha1_macs_is_reached_with_legacy_algorithms(client, offering):
    machine = offering("Ciphers aes128-ctr", "MACs hmac-sha1")
    assert client.whoami(machine, legacyAlgorithms=True) == "root"


def test_legacy_algorithms_take_nothing_away(client, offering, rsa_key):
    assert client.whoami(offering(), privateKey=rsa_key.private, legacyAlgorithms=True) == "root"


@pytest.mark.parametrize("curve", ["256", "384", "521"])
def test_nist_algorithms_are_always_on(client, offering, curve):
    machine = offering(
        f"KexAlgorithms ecdh-sha2-nistp{curve}", "HostKeyAlgorithms ecdsa-sha2-nistp256"
    )
    assert client.attempt(machine.connection())["hostKey"] == machine.sshd.host_keys[1].public
