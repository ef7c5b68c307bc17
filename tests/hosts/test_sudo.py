"""`sudo` and `sudoPassword`, against the real sudo."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from lab import PluginError, wait_until
from lab.hints import Hint
from lab.site import PASSWORD


def as_root(site, password=None, create="id -u"):
    given = {} if password is None else {"sudoPassword": password}
    return site.stdout(**site.as_app(create=create, sudo=True, **given))


def test_a_password_that_is_not_asked_for_goes_nowhere(site):
    site.machine.allow_sudo("app ALL=(ALL) NOPASSWD: ALL")
    assert as_root(site, PASSWORD, "id -u; cat") == as_root(site) == "0\n"


def test_root_needs_no_sudo_and_others_do(site):
    assert site.stdout("id -u", sudo=True) == "0\n"
    Hint("install sudo there").is_raised_by(as_root, site)
    site.machine.allow_sudo("app ALL=(ALL) NOPASSWD: ALL")
    assert as_root(site) == "0\n"


def test_a_missing_password_is_named(site):
    site.machine.allow_sudo("app ALL=(ALL) ALL")
    message = Hint("set `sudoPassword` if sudo asks for one").is_raised_by(as_root, site)
    assert "a password is required" in message
    assert as_root(site, PASSWORD) == "0\n"


@pytest.mark.parametrize("tries", [3, 1])
def test_a_wrong_password_is_sent_once_by_any_number_of_resources(either_site, tries):
    site, log = either_site, either_site.disk / "passwords"
    site.machine.allow_sudo(f"Defaults passwd_tries={tries}", "app ALL=(ALL) ALL")
    site.machine.install("note", f"/bin/cat >>{log}")
    pam = site.machine.folder / "etc/pam.d/sudo"
    noting = f"auth optional pam_exec.so expose_authtok {site.machine.folder}/bin/note\n"
    pam.write_text(noting + pam.read_text())
    with ThreadPoolExecutor(4) as pool:
        errors = [pool.submit(as_root, site, "hunter22").exception() for _ in range(4)]
    hint = (
        Hint("set `sudoPassword` to the password of the user")
        if tries > 1
        else Hint("check `sudoPassword`, and that sudoers")
    )
    assert all("hunter22" not in hint.is_in(str(error)) for error in errors)
    assert log.read_text().count("hunter22") == 1
    assert as_root(site, PASSWORD) == "0\n"


@pytest.mark.parametrize(
    ("rules", "said"),
    [
        (["app ALL=(ALL) /bin/true"], "not allowed to execute"),
        (["Defaults requiretty", "app ALL=(ALL) ALL"], "must have a tty"),
    ],
)
def test_what_sudoers_forbids_is_quoted(site, rules, said):
    site.machine.allow_sudo(*rules)
    hint = Hint("check `sudoPassword`, and that sudoers")
    assert said in hint.is_raised_by(as_root, site, PASSWORD)
    site.machine.allow_sudo("app ALL=(ALL) ALL")
    site.next_operation()
    assert as_root(site, PASSWORD) == "0\n"


def test_a_timeout_ends_roots_command_even_if_it_ignores_term(site):
    site.machine.allow_sudo("Defaults use_pty", "app ALL=(ALL) NOPASSWD: ALL")
    as_root(site)
    inputs = site.as_app(create="trap '' TERM; echo begun; sleep 1234; true", sudo=True)
    with pytest.raises(PluginError, match=r"timed out after 5 s\n  stdout: begun"):
        site.plugin.create("SshCommand", inputs, timeout=5)
    wait_until(lambda: "sleep 1234" not in site.processes(), "the command to end", timeout=20)


def test_a_new_password_is_tried_before_it_is_stored(site):
    site.machine.allow_sudo("app ALL=(ALL) ALL")
    file = site.file(**site.as_app(path=site.disk / "file", sudo=True, sudoPassword=PASSWORD))
    # This leaves a shell of root's open, which must not vouch for another password.
    site.plugin.read(file)
    with pytest.raises(PluginError, match="did not accept"):
        site.change(file, sudoPassword="a typo")
    site.machine.accounts.set_password("app", "changed")
    Hint("store them first with a plain `up`").is_raised_by(site.next_operation().delete, file)
    site.plugin.delete(site.change(file, sudoPassword="changed"))
    assert not (site.disk / "file").exists()
