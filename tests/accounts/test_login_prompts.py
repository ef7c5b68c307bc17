"""Prompts in PAM's many languages, and logins that wait for someone to sign in."""

import gettext
import time

import pytest
from lab import in_background, wait_until
from lab.hints import Hint
from lab.pam import KEYBOARD_INTERACTIVE_ONLY, Pam
from lab.tools import HOST_PACKAGES

PASSWORD = {"privateKey": None, "password": "open sesame"}
LINK = "https://login.example/a/l15bf02633"
SIGN_IN = Hint("open that link and sign in")


def translations(prompt):
    found = set()
    for catalogue in HOST_PACKAGES.glob("usr/share/locale/*/LC_MESSAGES/Linux-PAM.mo"):
        with catalogue.open("rb") as file:
            found.add(gettext.GNUTranslations(file).gettext(prompt))
    assert len(found) > 30
    return sorted(found)


@pytest.fixture
def asking(lab):
    return lab.machine(sshd_config=KEYBOARD_INTERACTIVE_ONLY)


def test_every_translation_of_the_password_prompt_is_answered(asking, plugin):
    pam = Pam(asking)
    for prompt in translations("Password: "):
        pam.require(pam.question(prompt))
        assert plugin.wait_for_ssh(asking.connection(**PASSWORD), timeoutSeconds=0)["ready"], prompt
        assert pam.answers() == [PASSWORD["password"]]


def test_no_translation_of_the_prompt_for_a_new_one_is(builtin, asking):
    pam = Pam(asking)
    for prompt in translations("New password: "):
        pam.require(pam.question(prompt))
        assert "password has expired" in builtin.failure(asking.connection(**PASSWORD)), prompt
        assert pam.answers() == []


def test_an_expired_password_is_recognised_in_another_language(builtin, asking):
    pam = Pam(asking)
    pam.require(pam.question("Heslo: "), pam.question("Současné heslo: "))
    assert "password has expired" in builtin.failure(asking.connection(**PASSWORD))
    assert pam.answers() == [PASSWORD["password"]]


@pytest.mark.parametrize(
    "prompt", ["Ověřovací kód: ", "Bestätigungscode: ", "验证码: ", "YubiKey for `root': "]
)
def test_a_code_is_not_asked_of_a_program(builtin, asking, prompt):
    pam = Pam(asking)
    pam.require(pam.question(prompt))
    Hint("use a key for this account").is_in(builtin.failure(asking.connection(**PASSWORD)))
    assert pam.answers() == []
    assert builtin.attempt(asking.connection())["ready"]


@pytest.fixture
def guarded(lab):
    """Sends a link, and holds each login until the file `signed-in` exists."""
    machine = lab.machine(sshd=False)
    banner = machine.folder / "banner"
    banner.write_text(f"# SSH requires an additional check.\n# To authenticate, visit: {LINK}\n")
    hold = f"until [ -e {machine.folder}/signed-in ]; do sleep 0.1; done; echo {lab.key.public}"
    machine.write("/run/lab/hold", "#!/bin/sh", hold, mode=0o755)
    keys = ["AuthorizedKeysFile none", "AuthorizedKeysCommand /run/lab/hold"]
    machine.sshd.reconfigure(f"Banner {banner}", *keys, "AuthorizedKeysCommandUser root")
    return machine


@pytest.mark.long
def test_a_sign_in_link_is_shown_and_its_login_stays_open(lab, workstation, guarded):
    plugin, connection = lab.plugin(), workstation.using(guarded.connection())
    wait = in_background(lambda: plugin.wait_for_ssh(connection))
    plugin.engine.wait_for(LINK, "WARNING")
    plugin.engine.wait_for(LINK, "INFO")
    SIGN_IN.is_in(plugin.engine.messages("WARNING"))
    # Past `perDialTimeout`, and past the time after which a silent link counts as dead.
    time.sleep(25)
    (guarded.folder / "signed-in").touch()
    assert (wait.result()["attempts"], guarded.sshd.connections()) == (1, 1)


def test_a_timeout_gives_the_link_and_so_does_probe(workstation, guarded):
    assert LINK in SIGN_IN.is_in(workstation.failure(guarded.connection(), timeoutSeconds=8))
    before = guarded.sshd.connections()
    options = ["-F", "none", "--client", workstation.client, "-i", str(guarded.key.path)]
    options += ["--per-dial-timeout=5", f"{guarded.address}:{guarded.port}"]
    probe = in_background(lambda: workstation.run("probe", *options))
    wait_until(lambda: guarded.sshd.connections() > before, "probe to connect")
    time.sleep(8)
    (guarded.folder / "signed-in").touch()
    assert probe.result().returncode == 0, probe.result()
    assert LINK in probe.result().stderr


def test_a_login_that_hangs_after_a_legal_notice_is_given_up(workstation, guarded):
    (guarded.folder / "banner").write_text("Authorised use only.\nPolicy: https://terms.example\n")
    assert "did not finish in time" in workstation.failure(guarded.connection(perDialTimeout=5))


def test_a_link_in_a_legal_notice_is_no_sign_in(lab, workstation, machine):
    (machine.folder / "banner").write_text("Terms of use: https://terms.example\n")
    machine.sshd.reconfigure(f"Banner {machine.folder}/banner")
    message = workstation.failure(machine.connection(privateKey=lab.new_key().private))
    assert "accepted none of our keys" in message
    assert "terms.example" in message.splitlines()[1], "the host's own words come first"
