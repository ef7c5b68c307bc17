"""Our own commands work the same under login shells that are not POSIX ones."""

import pytest
from lab import PluginError, in_background, wait_until
from lab.cloud_init import CloudInit
from lab.hints import Hint


@pytest.fixture(params=["fish", "tcsh"])
def machine(request, lab):
    machine = lab.machine()
    machine.add_packages()
    machine.accounts.set_shell("root", f"/usr/bin/{request.param}")
    # Their own start-up files would put /usr/bin on the PATH.
    (machine.accounts.home() / ".tcshrc").write_text(f"setenv PATH {machine.folder}/bin\n")
    return machine


def test_a_missing_cloud_init_is_not_waited_for(workstation, machine):
    message = workstation.failure(
        machine.connection(), until={"cloudInit": True}, timeoutSeconds=300
    )
    Hint("or wait for something else with `until.command`").is_in(message)
    assert "cloud-init is not installed" in message and "timed out" not in message
    assert workstation.attempt(machine.connection(), until={"command": "true"})["ready"]


def test_a_running_cloud_init_is(builtin, machine):
    CloudInit(machine).run("an error")
    assert "still running" in builtin.failure(machine.connection(), until={"cloudInit": True})


def test_an_abandoned_command_is_ended(lab, workstation, machine):
    def sleepers():
        return machine.sandbox.run("busybox", "ps", "-o", "args").count("sleep 1234")

    plugin, connection = lab.plugin(), workstation.using(machine.connection())
    until = {"command": "sleep 1234; true"}
    wait = in_background(lambda: plugin.wait_for_ssh(connection, until=until))
    wait_until(sleepers, "the command to start")
    plugin.cancel()
    assert isinstance(wait.exception(), PluginError)
    wait_until(lambda: not sleepers(), "the command to end", timeout=20)


def test_the_words_of_docker_command_stay_text(lab, machine):
    words = [
        "it's",
        "a\\",
        "\\\\'",
        "!!",
        "$HOME",
        "(x)",
        "{a,b}",
        "*",
        "~",
        "%1",
        "`id`",
        ";",
        "é",
    ]
    machine.install("record", f'printf "%s\\n" "$@" >{machine.folder}/words')
    quoted = " ".join("'" + word.replace("'", "'\\''") + "'" for word in words)
    with pytest.raises(PluginError):
        lab.tunnel(machine.connection(), docker={"command": f"record {quoted}"}, timeoutSeconds=0)
    assert (machine.folder / "words").read_text().splitlines() == [*words, "system", "dial-stdio"]


def test_a_restricted_shell_is_still_asked_about_cloud_init(lab, builtin):
    machine = lab.machine()
    machine.accounts.set_shell("root", "/bin/rbash")
    CloudInit(machine).run()
    assert "still running" in builtin.failure(machine.connection(), until={"cloudInit": True})


def test_a_missing_docker_is_named(builtin, machine):
    assert "Docker command was not found" in builtin.failure(
        machine.connection(), until={"docker": True}
    )
