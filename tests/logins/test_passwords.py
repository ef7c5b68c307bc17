"""Passwords, keyboard-interactive prompts, and several methods required together."""

import pytest
from lab.dropbear import Dropbear
from lab.pam import KEYBOARD_INTERACTIVE_ONLY, PASSWORD, Pam

SECRET = " c0rrect h0rse $(x) 'é\" \\ "
RIGHT = {"privateKey": None, "password": SECRET}
WRONG = {"privateKey": None, "password": "hunter2"}


@pytest.fixture(scope="module", autouse=True)
def passwords(machine, dropbear):
    for server in (machine, dropbear):
        server.accounts.set_password("root", SECRET)


@pytest.fixture(scope="module")
def interactive(lab):
    machine = lab.machine(sshd_config=KEYBOARD_INTERACTIVE_ONLY)
    machine.accounts.set_password("root", SECRET)
    return machine


@pytest.fixture
def pam(interactive):
    pam = Pam(interactive)
    pam.require(PASSWORD)
    return pam


def requiring(lab, methods):
    config = [f"AuthenticationMethods {methods}", "UsePAM yes", "KbdInteractiveAuthentication yes"]
    machine = lab.machine(sshd_config=config)
    machine.accounts.set_password("root", SECRET)
    Pam(machine).require(PASSWORD)
    return machine


def test_a_password_is_sent_exactly_as_given(builtin, server):
    assert builtin.whoami(server, **RIGHT) == "root"


def test_a_password_follows_a_rejected_key(lab, builtin, server):
    assert builtin.whoami(server, privateKey=lab.new_key().private, password=SECRET) == "root"


def test_an_accepted_key_spares_the_password(builtin, server):
    before = server.sshd.wrong_passwords()
    assert builtin.whoami(server, password="hunter2") == "root"
    assert server.sshd.wrong_passwords() == before


def test_right_passwords_are_not_rationed(builtin, machine):
    with builtin.plugin() as plugin:
        for _ in range(5):
            assert plugin.wait_for_ssh(machine.connection(**RIGHT), timeoutSeconds=0)["ready"]


def test_one_try_uses_one_method_and_shows_no_password(lab, builtin):
    machine = requiring(lab, "any")
    error = builtin.error(machine, **WRONG)
    assert "(login)" in error and "password" in error
    assert "hunter2" not in error
    assert machine.sshd.wrong_passwords() == 1


@pytest.mark.parametrize(
    "prompt", ["Password: ", "Password for root@esx-01: ", "root@nas's password: ", "Passwort: "]
)
def test_a_password_prompt_is_answered(builtin, interactive, pam, prompt):
    pam.require(pam.question(prompt))
    assert builtin.whoami(interactive, **RIGHT) == "root"
    assert pam.answers() == [SECRET]


@pytest.mark.parametrize(
    "prompt",
    [
        "Verification code: ",
        "One-time password (OATH) for `root': ",
        "OTP Password: ",
        "Passcode or option (1-3): ",
        "New password: ",
    ],
)
@pytest.mark.parametrize("earlier", [[], [PASSWORD]], ids=["alone", "after-the-password"])
def test_any_other_prompt_is_quoted_and_not_answered(builtin, interactive, pam, earlier, prompt):
    pam.require(*earlier, pam.question(prompt))
    assert prompt.strip(": ") in builtin.error(interactive, **RIGHT)
    assert pam.answers() == []


@pytest.mark.usefixtures("pam")
def test_an_expired_password_is_reported_and_not_changed(builtin, interactive):
    interactive.accounts.add("expired", password=SECRET)
    interactive.accounts.expire_password("expired")
    error = builtin.error(interactive, user="expired", **RIGHT)
    assert "(login)" in error and "change your password" in error
    assert "New password" not in error, "the prompt for the current password was answered"


def test_a_prompt_gets_no_answer_when_no_password_is_given(client, interactive, pam):
    pam.require(pam.question("Password: "))
    assert "keyboard-interactive" in client.error(interactive, privateKey=None)
    assert pam.answers() == []


@pytest.mark.parametrize(
    "methods", ["publickey,password", "password,publickey", "publickey,keyboard-interactive"]
)
def test_a_key_and_a_password_required_together(lab, builtin, methods):
    machine = requiring(lab, methods)
    assert builtin.whoami(machine, password=SECRET) == "root"
    assert "password" in builtin.error(machine), "the missing half is named"
    assert "publickey" in builtin.error(machine, **RIGHT), "the missing half is named"


def test_dropbear_requiring_a_key_and_a_password(lab, builtin):
    machine = lab.machine(sshd=False)
    machine.accounts.set_password("root", SECRET)
    Dropbear(machine, "-t").start()
    assert builtin.whoami(machine, password=SECRET) == "root"
    assert "password" in builtin.error(machine)


def test_two_keys_required_together(lab, client, start_agent):
    machine, second = requiring(lab, "publickey,publickey"), lab.new_key()
    machine.accounts.authorize(machine.key, second)
    agent = start_agent(machine.key, second)
    assert client.whoami(machine, privateKey=None, agentSocketPath=agent.socket) == "root"
    assert "(login)" in client.error(machine)


def test_a_preview_spends_one_try_however_many_waits_it_has(builtin, dropbear):
    before = dropbear.sshd.wrong_passwords()
    # Long enough for the second try that a real run would make.
    patient = {"connection": dropbear.connection(**WRONG)}
    with builtin.plugin() as plugin:
        for _ in range(2):
            assert not plugin.invoke("waitForSsh", patient, preview=True)["ready"]
    assert dropbear.sshd.wrong_passwords() == before + 1
    assert "password" in builtin.warnings and "hunter2" not in builtin.warnings


def test_a_password_that_a_booting_system_turns_away_costs_no_try(lab, builtin):
    machine = lab.machine(sshd_config=["UsePAM yes"])
    machine.accounts.add("deploy", password=SECRET)
    nologin = machine.sandbox.path("/run/nologin")
    nologin.write_text("System is booting up.\n")
    pam = machine.folder / "etc/pam.d/sshd"
    pam.write_text("account required pam_nologin.so file=/run/nologin\n" + pam.read_text())
    once = {"connection": machine.connection(user="deploy", **RIGHT), "timeoutSeconds": 0}
    # A preview has a single try to spend.
    with builtin.plugin() as plugin:
        assert not plugin.invoke("waitForSsh", once, preview=True)["ready"]
        plugin.engine.wait_for("still booting")
        nologin.unlink()
        assert plugin.invoke("waitForSsh", once, preview=True)["ready"]


def test_a_listening_tunnel_tries_a_password_once(lab):
    machine = lab.machine(docker=True)
    machine.accounts.set_password("root", SECRET)
    # Long enough for the second try that a wait would make.
    tunnel = lab.tunnel(machine.connection(**RIGHT), reconnectSeconds=14)
    machine.accounts.set_password("root", "changed")
    for _ in range(2):
        status, body = tunnel.docker.request("GET", "/info")
        assert status == 502 and b"password" in body
    assert machine.sshd.wrong_passwords() == 1
