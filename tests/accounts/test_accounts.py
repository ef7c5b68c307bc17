"""Accounts that take the key and are of no use, and odd ones that are ready all the same."""

import pytest
from lab import PluginError, in_background
from lab.dropbear import Dropbear
from lab.hints import Hint
from lab.streams import connect, read_to_end

NOTICE = r"echo 'Please login as the user \"ubuntu\" rather than the user \"root\".';echo;sleep 10"
SET_USER = Hint("set `user` to {}")
CHANGE_PASSWORD = Hint("change the password once with `ssh -t`")
USES = {
    "login": {},
    "command": {"until": {"command": "true"}},
    "cloud-init": {"until": {"cloudInit": True}},
    "docker": {"until": {"docker": True}},
    "docker-tunnel": {"docker": {}},
    "tcp-tunnel": {"tcp": {"port": 1}},
    "socket-tunnel": {"socket": {"path": "/run/none.sock"}},
    "stdio-tunnel": {"stdio": {"command": "cat"}},
}


def force(machine, command, options="no-port-forwarding,no-agent-forwarding"):
    machine.accounts.authorize(f'{options},command="{command}" {machine.key.public}')


def use(lab, workstation, connection, name):
    inputs = {"timeoutSeconds": 0} | USES[name]
    if name.endswith("tunnel"):
        return lab.tunnel(workstation.using(connection), **inputs)
    return workstation.attempt(connection, **inputs)


@pytest.mark.parametrize("name", USES)
def test_a_cloud_images_notice_is_quoted_and_names_the_user(lab, workstation, machine, name):
    force(machine, f"{NOTICE};exit 142")
    message = SET_USER.is_raised_by(use, lab, workstation, machine.connection(), name)
    assert message.splitlines()[1].startswith('  host says: Please login as the user "ubuntu"')
    assert message.endswith('set `user` to "ubuntu"')
    machine.accounts.add("ubuntu", keys=[lab.key])
    assert workstation.attempt(machine.connection(user="ubuntu"))["ready"]


@pytest.mark.parametrize(
    "command",
    [NOTICE, "echo Bitte als ubuntu anmelden.;sleep 10;exit 142"],
    ids=["old", "reworded"],
)
def test_other_forms_of_the_notice(builtin, machine, command):
    force(machine, command)
    assert "ubuntu" in SET_USER.is_in(builtin.failure(machine.connection()))


def test_a_timeout_in_the_middle_of_the_notice_is_not_readiness(builtin, machine):
    force(machine, "echo Bitte als ubuntu anmelden.;sleep 10;exit 142")
    SET_USER.is_in(builtin.failure(machine.connection(), timeoutSeconds=5))


def test_a_shell_that_is_slow_to_start_does_not_hide_the_notice(builtin, machine):
    force(machine, f"sleep 4;{NOTICE};exit 142")
    SET_USER.is_in(builtin.failure(machine.connection()))


def test_a_resource_keeps_a_failing_commands_output_secret(plugin, target):
    inputs = {"connection": target.connection(), "timeoutSeconds": 0}
    with pytest.raises(PluginError, match="status 3") as error:
        plugin.create("SshReady", inputs | {"until": {"command": "echo join-token; exit 3"}})
    assert "join-token" not in str(error.value) + plugin.engine.messages()


def test_dropbears_notice(lab, workstation):
    machine = lab.machine(sshd=False)
    Dropbear(machine).start()
    machine.accounts.set_shell("root", str(machine.folder / "bin/notice"))
    machine.install("notice", "echo \"Please login as 'cirros' user, not as root\"; sleep 10")
    machine.write("/etc/shells", str(machine.folder / "bin/notice"))
    assert workstation.failure(machine.connection()).endswith('"cirros"')


def test_the_notice_of_a_jump_host_and_in_probe(workstation, machine, target):
    force(machine, f"{NOTICE};exit 142")
    message = SET_USER.is_in(workstation.failure(target.connection(proxy=machine.connection())))
    assert message.startswith("jump host")
    options = ["-F", "none", "--client", workstation.client, "-i", str(machine.key.path)]
    done = workstation.run("probe", *options, f"{machine.address}:{machine.port}")
    assert done.returncode == 6
    SET_USER.is_in(done.stderr)


def test_a_notice_that_the_boot_takes_away_is_waited_out(machine, plugin):
    force(machine, f"{NOTICE};exit 142")
    wait = in_background(lambda: plugin.wait_for_ssh(machine.connection(), timeoutSeconds=120))
    plugin.engine.wait_for("only to ask for ubuntu", "INFO")
    machine.accounts.authorize(machine.key)
    assert wait.result()["attempts"] >= 2


@pytest.mark.parametrize("name", ["login", "command", "docker-tunnel", "tcp-tunnel"])
def test_an_expired_password_must_be_changed(lab, workstation, name):
    machine = lab.machine(sshd_config=["UsePAM yes"])
    machine.accounts.set_password("root", "first")
    machine.accounts.expire_password("root")
    message = CHANGE_PASSWORD.is_raised_by(use, lab, workstation, machine.connection(), name)
    assert "password has expired" in message.splitlines()[0]
    machine.accounts.set_password("root", "second")
    assert workstation.attempt(machine.connection())["ready"]


def test_a_password_that_expires_under_a_stored_tunnel(lab, workstation):
    machine = lab.machine(sshd_config=["UsePAM yes"])
    its_sshd = {"host": machine.address, "port": machine.port}
    tunnel = lab.tunnel(workstation.using(machine.connection()), tcp=its_sshd)
    machine.accounts.expire_password("root")
    with connect(tunnel) as stream, pytest.raises(ConnectionResetError):
        read_to_end(stream)
    tunnel.plugin.engine.wait_for("password has expired", "ERROR")


def test_a_host_that_allows_no_sessions_yet(lab, workstation, machine):
    machine.accounts.add("deploy", keys=[lab.key])
    machine.write("/etc/nologin", "Maintenance until noon.")
    message = workstation.failure(machine.connection(user="deploy"))
    assert "Maintenance until noon." in Hint("remove /etc/nologin there").is_in(message)
    machine.sandbox.path("/etc/nologin").unlink()
    assert workstation.attempt(machine.connection(user="deploy"))["ready"]


@pytest.mark.parametrize(
    "kind",
    [
        "nologin",
        "false",
        "no-sessions",
        "/bin/false",
        "sleep 1000",
        "echo Tunnels only.;sleep 1000",
        "kill -9 $PPID",
    ],
)
def test_an_account_that_runs_no_commands_is_ready(lab, workstation, machine, kind):
    machine.accounts.add("tunnel", keys=[lab.key])
    if kind in {"nologin", "false"}:
        machine.accounts.set_shell(
            "tunnel", {"nologin": "/usr/sbin/nologin", "false": "/bin/false"}[kind]
        )
    else:
        machine.sshd.reconfigure(
            "MaxSessions 0" if kind == "no-sessions" else f"ForceCommand {kind}"
        )
    connection = machine.connection(user="tunnel")
    assert workstation.attempt(connection)["ready"]
    lab.tunnel(workstation.using(connection), tcp={"host": machine.address, "port": machine.port})


def test_roots_talkative_forced_command_is_ready_within_a_short_wait(workstation, machine):
    force(machine, "echo Tunnels only.;sleep 1000")
    assert workstation.attempt(machine.connection(), timeoutSeconds=8)["attempts"] == 1


def test_an_appliances_command_line_is_ready(workstation, machine):
    machine.install("cli", "echo '% Invalid input detected at marker.'; exit 1")
    machine.accounts.set_shell("root", str(machine.folder / "bin/cli"))
    assert workstation.attempt(machine.connection())["ready"]
    with pytest.raises(PluginError, match="stdout: % Invalid input"):
        workstation.attempt(machine.connection(), until={"command": "show version"})


def test_a_tunnel_that_works_runs_no_forced_command(lab, machine):
    force(machine, f"touch {machine.folder}/ran", "no-pty")
    lab.tunnel(machine.connection(), tcp={"host": machine.address, "port": machine.port})
    assert not (machine.folder / "ran").exists()
