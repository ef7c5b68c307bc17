"""Following the hints from the key exchange to the login."""

import dataclasses
import time

import pytest
from lab.agent import Agent
from lab.hints import Hint
from lab.login_gate import LoginGate
from lab.relay import Relay

PASSWORD = {"privateKey": None, "password": "open sesame"}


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
    )


@pytest.mark.parametrize("client", ["builtin", "openssh"])
def test_a_server_that_takes_rsa_only_with_sha1(lab, follow, client):
    machine, key = lab.machine(sshd=False), lab.new_key("rsa", "-b", "2048")
    machine.accounts.authorize(key)
    machine.sshd.is_new = True
    machine.sshd.reconfigure("PubkeyAcceptedAlgorithms ssh-rsa")
    wrong = machine.connection(privateKey=key.private, client=client)
    follow(Hint("may take RSA keys only with SHA-1"), wrong, wrong | {"legacyAlgorithms": True})


def test_another_host_key_than_the_given_one(lab, follow, target):
    wrong, right = (target.connection(hostKey=key.public) for key in (lab.key, target.host_key))
    follow(Hint("put its new key in {}"), wrong, right)


@pytest.mark.parametrize("way", ["hostKey", "hostKeyChecking"])
def test_an_unknown_host_under_strict(builtin, follow, target, way):
    builtin.ssh_config.write_text("GlobalKnownHostsFile none\n")
    wrong, value = (
        target.connection(hostKeyChecking="strict"),
        {"hostKey": target.host_key.public}.get(way, "accept-new"),
    )
    follow(Hint("add the host to known_hosts"), wrong, wrong | {way: value})


def test_a_revoked_host_key(lab, follow, machine):
    known = lab.folder("trust") / "known_hosts"
    known.write_text(f"@revoked * {machine.host_key.public}\n")
    machine.sshd.host_keys = [lab.new_key()]
    follow(
        Hint("give the host a new key"),
        machine.connection(knownHostsPath=str(known)),
        fix=machine.sshd.restart,
    )


@pytest.mark.parametrize("way", ["machine", "triggers", "hostKey"])
def test_a_rebuilt_machine(lab, machine, target, way):
    ready = lab.plugin().create("SshReady", {"connection": target.connection()})
    inputs = {"connection": machine.connection()}
    Hint("if the VM was replaced, set `machine` to its id").is_raised_by(
        lab.plugin().update, ready, inputs
    )
    inputs |= {
        "machine": {"machine": "vm-2"},
        "triggers": {"triggers": [2]},
        "hostKey": {"connection": machine.connection(hostKey=machine.host_key.public)},
    }[way]
    assert lab.plugin().update(ready, inputs).outputs["hostKey"] == machine.host_key.public


@pytest.mark.parametrize("way", ["triggers", "hostKey"])
def test_a_rebuilt_jump_host(lab, machine, target, way):
    inputs = {"connection": target.connection(jumpHosts=[machine.connection()])}
    ready = lab.plugin().create("SshReady", inputs)
    machine.sshd.host_keys = [lab.new_key()]
    machine.sshd.restart()
    inputs["until"] = {"command": "true"}
    Hint("if this jump host was rebuilt or replaced").is_raised_by(
        lab.plugin().update, ready, inputs
    )
    rekeyed = target.connection(jumpHosts=[machine.connection(hostKey=machine.host_key.public)])
    inputs |= {"triggers": ["bastion-2"]} if way == "triggers" else {"connection": rekeyed}
    assert lab.plugin().update(ready, inputs).outputs["hostKey"] == target.host_key.public


def test_a_damaged_host_key_in_state(plugin, target):
    inputs = {"connection": target.connection(), "until": {"command": "true"}}
    ready = plugin.create("SshReady", {"connection": target.connection()})
    damaged = dataclasses.replace(ready, outputs=ready.outputs | {"hostKeys": {"target": "x"}})
    Hint("change `triggers` to record it afresh").is_raised_by(plugin.update, damaged, inputs)
    assert (
        plugin.update(damaged, inputs | {"triggers": [2]}).outputs["hostKey"]
        == target.host_key.public
    )


def test_no_credentials(follow, target):
    follow(
        Hint("or add the key to the agent"), target.connection(privateKey=None), target.connection()
    )


def test_too_many_keys_in_the_agent(lab, follow, target):
    agent = Agent(lab.folder("agent"), *(lab.new_key() for _ in range(7)), target.key)
    wrong = target.connection(privateKey=None, agentSocketPath=agent.socket)
    follow(Hint("name the right key with"), wrong, wrong | {"privateKey": target.key.private})


def test_a_server_that_takes_only_a_password(lab, follow):
    machine = lab.machine(sshd_config=["PubkeyAuthentication no"])
    machine.accounts.set_password("root", PASSWORD["password"])
    right = machine.connection(**PASSWORD)
    follow(Hint("set `password`, which the server asks for"), machine.connection(), right)
    follow(
        Hint("since only the built-in one takes a password"),
        machine.connection(client="openssh"),
        right,
    )
    follow(Hint("check `user` and `password`"), right | {"password": "hunter2"}, right)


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
    follow(Hint("if the login is only slow"), wrong, right)


def test_a_slow_session(lab, follow):
    machine = lab.machine(sshd_config=["UsePAM yes"])
    with (machine.folder / "etc/pam.d/sshd").open("a") as pam:
        pam.write("session optional pam_exec.so type=open_session /bin/sleep 7\n")
    hint = Hint("a PAM module that hangs")
    follow(hint, machine.connection(), timeoutSeconds=5, then={"timeoutSeconds": 60})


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
    )
