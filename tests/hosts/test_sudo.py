"""`sudo` and `sudoPassword`, against the real sudo, sudo-rs and doas."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from lab import PluginError, in_background, wait_until
from lab.cloud_init import CloudInit
from lab.hints import Hint
from lab.site import PASSWORD, Site, write_tree

TAKES_A_PASSWORD = pytest.mark.not_on("ksh93-doas", reason="doas takes no password from a script")
# Like the script that Alpine offers beside doas, it knows few of sudo's options.
SHIM = """while getopts nu: option; do [ $option != '?' ] || exit 1; done
shift $((OPTIND - 1)); exec doas -n "$@"
"""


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


@TAKES_A_PASSWORD
def test_a_missing_password_is_named(site):
    site.machine.allow_sudo("app ALL=(ALL) ALL")
    message = Hint("set `sudoPassword` if sudo asks for one").is_raised_by(as_root, site)
    assert "a password is required" in message or "sudo-rs: " in message
    assert as_root(site, PASSWORD) == "0\n"


@TAKES_A_PASSWORD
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


@pytest.mark.not_on("ksh93-doas", "uutils-sudo-rs", reason="these are sudo's own words and options")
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


@TAKES_A_PASSWORD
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


@pytest.mark.parametrize("sudo", ["none", "shim", "real"])
def test_doas_is_used_whatever_sudo_is_beside_it(lab, sudo):
    site = Site(lab)
    if sudo == "real":
        site.machine.allow_sudo()
    if sudo == "shim":
        site.machine.install("sudo", SHIM)
    site.machine.sudo = "doas"
    site.machine.allow_sudo()
    site.machine.write("/etc/doas.conf", "permit persist app")
    assert "doas: " in Hint("end doas.conf with the line").is_raised_by(as_root, site)
    site.machine.write("/etc/doas.conf", "permit persist app", "permit nopass app")
    assert as_root(site) == as_root(site, PASSWORD) == "0\n"


def test_sudo_still_gets_its_password_beside_a_doas_that_refuses(lab):
    site = Site(lab)
    site.machine.allow_sudo("app ALL=(ALL) ALL")
    site.machine.add_packages("doas")
    site.machine.write("/etc/doas.conf")
    assert as_root(site, PASSWORD) == "0\n"


def test_until_is_checked_as_root_once_sudo_is_allowed(either_site):
    site, secret = either_site, either_site.machine.accounts.home() / "ready"
    until = {"command": f"test -e {secret} || {{ echo not yet >&2; false; }}"}
    inputs = site.as_app(create="id -u", sudo=True, sudoPassword=PASSWORD, until=until)
    site.machine.allow_sudo("app ALL=(ALL) ALL")
    message = Hint("run the command on the host as {};").is_raised_by(
        site.command, **inputs | {"timeoutSeconds": 0}
    )
    assert "as root;" in message and "stderr: not yet" in message

    site.machine.allow_sudo()
    del inputs["sudoPassword"]
    running = in_background(lambda: site.stdout(**inputs))
    site.plugin.engine.wait_for("run a shell as root", "INFO")
    secret.touch()
    site.machine.allow_sudo("app ALL=(ALL) NOPASSWD: ALL")
    assert running.result() == "0\n"


def test_until_docker_is_checked_as_root_and_a_check_that_hangs_is_ended(lab):
    site = Site(lab)
    site.machine.allow_sudo("app ALL=(ALL) NOPASSWD: ALL")
    site.machine.docker.start()
    once = site.as_app(create="true", until={"docker": True}, timeoutSeconds=0)
    Hint("to the `docker` group, or").is_raised_by(site.command, **once)
    site.command(**once, sudo=True)

    hanging = site.as_app(create="true", until={"command": "sleep 1234; true"}, sudo=True)
    running = in_background(lambda: site.command(**hanging))
    wait_until(lambda: "\nsleep 1234" in site.processes(), "the check to start")
    site.plugin.cancel()
    assert "cancelled" in str(running.exception())
    wait_until(lambda: "sleep 1234" not in site.processes(), "the check to end")


def test_checks_as_root_that_hold_every_session_do_not_starve_the_check_of_cloud_init(lab):
    site = Site(lab)
    site.machine.allow_sudo("app ALL=(ALL) NOPASSWD: ALL")
    site.machine.sshd.reconfigure("MaxSessions 2")
    CloudInit(site.machine).finish()
    until = {"cloudInit": True, "command": f"echo >>{site.disk}/asked; test -e {site.disk}/open"}
    inputs = site.as_app(create="true", sudo=True, until=until)
    running = [in_background(lambda name=name: site.command(name=name, **inputs)) for name in "abc"]
    asked = write_tree(site.disk, {"asked": ""}) / "asked"
    wait_until(lambda: len(asked.read_text()) > 6, "several rounds")
    (site.disk / "open").touch()
    for each in running:
        each.result()
