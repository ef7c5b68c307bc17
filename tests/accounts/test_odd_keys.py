"""Whatever key `ssh` logs in with, we do too."""

import random
import shutil
import subprocess

import pytest
from lab import Key, odd_keys
from lab.agent import Agent
from lab.hints import Hint
from lab.tools import NEW_OPENSSH, tool

PASSPHRASE = "open sesame"
ENCODINGS = ["as-made", "RFC4716", "PEM", "PKCS8", "putty2", "putty3"]


def new_key(path, kind, chance):
    if kind == "ed25519":
        return odd_keys.write_ed25519(path, chance.randbytes(32))
    if kind == "ecdsa":
        # One key in 256 starts with a zero byte, which some encodings drop.
        curve = chance.choice([256, 384, 521])
        scalar = chance.getrandbits(curve - chance.choice([1, 2, 9, 17])) | 1
        return odd_keys.write_ecdsa(path, curve, scalar)
    bits, skew = (
        chance.choice([1024, 1025, 1536, 2047, 2048, 2056]),
        chance.choice([0, 1, -1, 8, 64, -200]),
    )
    sizes = (bits // 2 + skew, bits - bits // 2 - skew)
    exponent = chance.choice([3, 35, 37, 65537, 65537, 2**40 + 1])
    return odd_keys.write_rsa(path, *(odd_keys.prime(size, chance) for size in sizes), exponent)


def keygen(*args):
    return subprocess.check_output([NEW_OPENSSH / "ssh-keygen", *args], text=True)


def authorize(machine, path):
    """Fails unless OpenSSH's own client then gets in with the key."""
    machine.accounts.authorize(keygen("-y", "-f", path).strip())
    config = machine.ssh_config()
    config.write_text(config.read_text().replace(str(machine.key.path), str(path)))
    subprocess.run([NEW_OPENSSH / "ssh", "-F", config, machine.address, "true"], check=True)


def encode(original, encoding, passphrase):
    path = original.with_name(encoding)
    shutil.copy(original, path)
    if encoding.startswith("putty"):
        keygen("-p", "-N", "", "-f", path)
        phrase = original.with_name("passphrase")
        phrase.write_text(passphrase)
        options = ["--ppk-param", f"version={encoding[-1]},passes=1", "--new-passphrase", phrase]
        subprocess.run([tool("puttygen"), path, *options, "-o", path], check=True)
    elif encoding != "as-made":
        keygen("-p", "-a", "1", "-m", encoding, "-N", passphrase, "-f", path)
    return path.read_text()


def assert_every_encoding_logs_in(workstation, machine, path, chance):
    authorize(machine, path)
    # ssh-keygen writes Ed25519 keys in no PEM format but PKCS#8.
    has_pem = "ssh-ed25519" not in keygen("-y", "-f", path)
    for encoding in (each for each in ENCODINGS if has_pem or each != "PEM"):
        passphrase = chance.choice(["", PASSPHRASE])
        key = {"privateKey": encode(path, encoding, passphrase), "privateKeyPassword": passphrase}
        assert workstation.attempt(machine.connection(**key))["ready"], encoding


@pytest.mark.parametrize(
    ("kind", "seed"),
    [
        (kind, seed)
        for kind, count in [("rsa", 12), ("ecdsa", 8), ("ed25519", 2)]
        for seed in range(count)
    ],
)
def test_a_random_key_logs_in_however_it_is_saved(lab, builtin, machine, kind, seed):
    chance = random.Random(seed)
    path = new_key(lab.folder("key") / "id", kind, chance)
    assert_every_encoding_logs_in(builtin, machine, path, chance)


def test_primes_of_1025_and_1023_bits(lab, workstation, machine):
    chance = random.Random(0)
    primes = [odd_keys.prime(bits, chance) for bits in (1025, 1023)]
    path = odd_keys.write_rsa(lab.folder("key") / "id", *primes)
    assert_every_encoding_logs_in(workstation, machine, path, chance)


def test_a_key_of_over_8192_bits(lab, builtin, machine):
    # Mersenne primes, since finding random ones of this size takes minutes.
    path = odd_keys.write_rsa(lab.folder("key") / "id", 2**4423 - 1, 2**4253 - 1)
    authorize(machine, path)
    assert builtin.attempt(machine.connection(privateKey=path.read_text()))["ready"]


def test_a_key_that_cannot_sign_is_not_the_servers_fault(lab, builtin, machine):
    key = lab.new_key("rsa", "-b", "2048")
    machine.accounts.authorize(key)
    lines = key.private.splitlines()
    # This line lies inside the private exponent.
    lines[14] = lines[14][::-1]
    message = builtin.failure(machine.connection(privateKey="\n".join(lines)), timeoutSeconds=300)
    assert "would take our key, but its private half is damaged" in message
    assert builtin.attempt(machine.connection(privateKey=key.private))["ready"]


def test_one_comment_in_latin_1_does_not_hide_an_agents_keys(lab, workstation, machine):
    other = Key.generate(lab.folder("key") / "id", "ed25519", "-C", b"Ren\xe9")
    agent = Agent(lab.folder("agent"), other, lab.key)
    connection = machine.connection(privateKey=None, agentSocketPath=agent.socket)
    assert workstation.attempt(connection)["ready"]


def test_an_agent_that_will_not_sign_is_not_the_servers_fault(lab, workstation, machine):
    agent = Agent(lab.folder("agent"))
    # It wants a confirmation for each use, and has nobody to ask.
    add = [tool("ssh-add"), "-q", "-c", lab.key.path]
    subprocess.run(add, env={"SSH_AUTH_SOCK": agent.socket}, check=True)
    message = workstation.failure(machine.connection(privateKey=None, agentSocketPath=agent.socket))
    assert "did not sign" in Hint("unlock the agent and approve").is_in(message).splitlines()[0]
    assert workstation.attempt(machine.connection())["ready"]


def test_a_host_key_that_we_cannot_verify_is_not_the_servers_fault(lab, builtin):
    machine, chance = lab.machine(sshd=False), random.Random(0)
    primes = [odd_keys.prime(1024, chance) for _ in range(2)]
    machine.sshd.host_keys = [Key(odd_keys.write_rsa(machine.folder / "odd", *primes, 2**40 + 1))]
    machine.sshd.start()
    Hint("which takes more unusual keys").is_in(builtin.failure(machine.connection()))
    assert builtin.attempt(machine.connection(client="openssh"))["ready"]
