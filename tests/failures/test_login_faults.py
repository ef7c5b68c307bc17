"""Faults in the key exchange and the login."""

import time

import pytest
from lab.agent import Agent
from lab.hints import Hint
from lab.login_gate import LoginGate
from lab.relay import Relay

PASSWORD = {"privateKey": None, "password": "open sesame"}
GIVE_A_KEY = Hint("or add the key to the agent")
NAME_THE_KEY = Hint("name the right key with")
# What the system's `ssh` offers and looks for changes with its version.
SSH_DEFAULTS = [
    (r"(we offer:) .*", r"\1 <this version's list>"),
    (r"(key files not found:) .*id_ed25519.*", r"\1 <ssh's defaults>"),
]
LEGACY = {
    "diffie-hellman-group14-sha1": "KexAlgorithms",
    "diffie-hellman-group1-sha1": "KexAlgorithms",
    "aes128-cbc": "Ciphers",
    "3des-cbc": "Ciphers",
    "ssh-rsa": "HostKeyAlgorithms",
}


@pytest.fixture
def masks(workstation):
    return SSH_DEFAULTS if workstation.client == "openssh" else []


@pytest.fixture(scope="module")
def rsa_key(shared_lab):
    return shared_lab.new_key("rsa", "-b", "2048")


@pytest.mark.parametrize("algorithm", LEGACY)
def test_an_old_algorithm(lab, follow, rsa_key, masks, algorithm):
    machine = lab.machine(sshd=False)
    machine.sshd.host_keys.append(rsa_key)
    machine.sshd.reconfigure(f"{LEGACY[algorithm]} {algorithm}")

    def it_was_not_tried_again():
        assert machine.sshd.connections() == 1

    hint, right = (
        Hint("to allow the server's older algorithms"),
        machine.connection(legacyAlgorithms=True),
    )
    follow(
        hint,
        machine.connection(),
        right,
        fix=it_was_not_tried_again,
        masks=masks,
        timeoutSeconds=20,
    )


def test_an_algorithm_that_only_ssh_has(lab, follow):
    machine = lab.machine(sshd_config=["KexAlgorithms sntrup761x25519-sha512@openssh.com"])
    follow(
        Hint("which knows more algorithms"),
        machine.connection(),
        machine.connection(client="openssh"),
    )


def test_an_algorithm_that_neither_offers(lab, follow):
    machine = lab.machine(sshd_config=["Ciphers aes128-ctr", "MACs hmac-md5"])
    hint = Hint("turn on one of our algorithms")
    follow(
        hint,
        machine.connection(client="openssh"),
        fix=lambda: machine.sshd.reconfigure("MACs hmac-sha2-256"),
        masks=SSH_DEFAULTS,
    )


@pytest.mark.parametrize("client", ["builtin", "openssh"])
def test_a_server_that_takes_rsa_only_with_sha1(lab, follow, client):
    machine, key = lab.machine(sshd=False), lab.new_key("rsa", "-b", "2048")
    machine.accounts.authorize(key)
    machine.sshd.is_new = True
    machine.sshd.reconfigure("PubkeyAcceptedAlgorithms ssh-rsa")
    wrong = machine.connection(privateKey=key.private, client=client)
    follow(
        Hint("may take RSA keys only with SHA-1"),
        wrong,
        wrong | {"legacyAlgorithms": True},
        pin=False,
    )


@pytest.mark.usefixtures("workstation")
def test_a_key_that_is_rejected(lab, follow, target):
    hint = Hint("check that `user` is right for this image")
    follow(hint, target.connection(privateKey=lab.key.private), target.connection())


def test_no_credentials(follow, target, masks):
    follow(GIVE_A_KEY, target.connection(privateKey=None), target.connection(), masks=masks)


def test_an_agent_that_is_gone(lab, follow, target):
    gone = str(lab.folder("agent") / "socket")
    follow(
        GIVE_A_KEY, target.connection(privateKey=None, agentSocketPath=gone), target.connection()
    )


@pytest.mark.usefixtures("workstation")
def test_a_server_that_hangs_up_after_one_key(lab, follow, target):
    banner = lab.folder("banner") / "banner"
    banner.write_text("Authorized use only.\n")
    machine = lab.machine(sshd_config=["MaxAuthTries 1", f"Banner {banner}"])
    follow(NAME_THE_KEY, machine.connection(privateKey=target.key.private), machine.connection())


def test_too_many_keys_in_the_agent(lab, follow, target):
    agent = Agent(lab.folder("agent"), *(lab.new_key() for _ in range(7)), target.key)
    wrong = target.connection(privateKey=None, agentSocketPath=agent.socket)
    follow(NAME_THE_KEY, wrong, wrong | {"privateKey": target.key.private})


def test_a_password_that_is_rejected(follow, machine):
    machine.accounts.set_password("root", PASSWORD["password"])
    right = machine.connection(**PASSWORD)
    follow(Hint("check `user` and `password`"), right | {"password": "hunter2"}, right)


def test_a_server_that_takes_no_passwords(lab, follow):
    machine = lab.machine(sshd_config=["PasswordAuthentication no"])
    follow(GIVE_A_KEY, machine.connection(**PASSWORD), machine.connection())
    assert machine.sshd.wrong_passwords() == 0


@pytest.mark.parametrize(
    "config", ["PubkeyAuthentication no", "AuthenticationMethods publickey,password"]
)
def test_a_server_that_wants_a_password(lab, workstation, follow, config):
    machine = lab.machine(sshd_config=[config])
    machine.accounts.set_password("root", PASSWORD["password"])
    hint = {
        "builtin": Hint("set `password`, which the server asks for"),
        "openssh": Hint("since only the built-in one takes a password"),
    }[workstation.client]
    follow(
        hint,
        machine.connection(),
        machine.connection(client="builtin", password=PASSWORD["password"]),
    )


@pytest.mark.parametrize(
    ("hint", "client"),
    [
        (Hint("which knows more ways to"), "builtin"),
        (Hint("allow keys with `PubkeyAuthentication yes`"), "openssh"),
    ],
    ids=repr,
)
def test_a_server_that_takes_neither(lab, follow, hint, client):
    machine = lab.machine(
        sshd_config=["HostbasedAuthentication yes", "AuthenticationMethods hostbased"]
    )
    follow(
        hint,
        machine.connection(client=client),
        fix=lambda: machine.sshd.reconfigure("PubkeyAuthentication yes"),
    )


@pytest.mark.parametrize("client", ["builtin", "openssh"])
@pytest.mark.parametrize(
    ("hint", "reason"),
    [
        (Hint("the boot is stuck"), "System is booting up."),
        (Hint("may have expired or be barred"), "No logins today."),
    ],
    ids=repr,
)
def test_an_account_that_pam_turns_away(lab, follow, hint, reason, client):
    machine = lab.machine(sshd_config=["UsePAM yes"])
    machine.accounts.add("deploy", keys=[lab.key])
    machine.write("/run/nologin", reason)
    pam = machine.folder / "etc/pam.d/sshd"
    pam.write_text("account required pam_nologin.so file=/run/nologin\n" + pam.read_text())
    connection = machine.connection(user="deploy", client=client)
    assert reason in follow(hint, connection, fix=machine.sandbox.path("/run/nologin").unlink)


def test_a_slow_login(lab, follow):
    machine = lab.machine(sshd_config=["UsePAM yes"])
    LoginGate(lab, machine, keys=True).action = lambda: time.sleep(4)
    wrong, right = (machine.connection(perDialTimeout=each) for each in (3, 30))
    follow(Hint("if the login is only slow"), wrong, right, pin=False)


def test_a_slow_session(lab, follow):
    machine = lab.machine(sshd_config=["UsePAM yes"])
    with (machine.folder / "etc/pam.d/sshd").open("a") as pam:
        pam.write("session optional pam_exec.so type=open_session /bin/sleep 7\n")
    hint = Hint("a PAM module that hangs")
    follow(hint, machine.connection(), timeoutSeconds=5, then={"timeoutSeconds": 60}, pin=False)


@pytest.mark.parametrize(
    ("hint", "seconds"),
    [(Hint("the link may be poor"), 0), (Hint("once the link is steady"), 120)],
    ids=repr,
)
def test_a_link_that_is_cut_during_the_login(lab, follow, hint, seconds):
    machine = lab.machine(sshd_config=["UsePAM yes"])
    machine.accounts.set_password("root", PASSWORD["password"])
    relay, gate = Relay(lab, machine), LoginGate(lab, machine)
    gate.action = relay.cut
    follow(
        hint,
        relay.connection(**PASSWORD),
        fix=lambda: setattr(gate, "action", tuple),
        timeoutSeconds=seconds,
        pin=False,
    )
