"""From power-on, with real cloud-init, apt, sudo and systemd."""

import os

import pytest
from lab import PluginError, in_background, wait_until
from lab.hints import Hint
from lab.site import write_tree

ROUNDS = int(os.environ.get("PULUMI_SSH_TEST_BOOTS", "1"))
BOOTED = {"cloudInit": True}
INSTALL = "apt-get -o DPkg::Lock::Timeout=600 install -y"
SITE = "server { listen 127.0.0.1:8080; root /srv/site; }"
FETCH = r"printf 'GET / HTTP/1.0\r\n\r\n' | nc 127.0.0.1 8080 | tail -n 1"
# cloud-init's last stage then lasts until the test lets it end.
HELD = {"runcmd": ["until [ -e /open ]; do sleep 0.1; done"]}
HOLDING_APTS_LOCKS = """import fcntl, time
files = [open(path, "w") for path in ("/var/lib/apt/lists/lock", "/var/lib/dpkg/lock-frontend")]
for file in files:
    fcntl.lockf(file, fcntl.LOCK_EX)
open("/locked", "w").close()
for file in files:
    open("/release").read()
    file.close()
    time.sleep(0.2)
"""


@pytest.mark.cli
@pytest.mark.parametrize("boot", range(ROUNDS))
def test_a_package_a_group_files_a_service_and_a_reboot_in_one_up(lab, boot):
    cloud = lab.cloud_of_guests()
    stack = lab.stack("tests/programs/remote", cloud)
    write_tree(stack.project / "site", {"index.html": f"boot {boot}\n"})

    def after(*names):
        return {"options": {"dependsOn": names}}

    command, root = {"type": "SshCommand"}, {"sudo": True}
    grouping = "gpasswd -a deploy www-data && install -d -g www-data -m 2775 /srv/site"
    resources = {
        "package": command | root | {"create": f"{INSTALL} nginx"},
        "group": command | root | {"create": grouping} | after("package"),
        "site": {"type": "SshDirectory", "source": "site", "path": "/srv/site"} | after("group"),
        "config": {"type": "SshFile", "content": SITE, "path": "/etc/nginx/conf.d/site.conf"},
        "service": command | root | {"create": "systemctl reload nginx", "reboot": "always"},
        "check": command
        | {"create": f"id -Gn; {FETCH}", "until": {"command": FETCH + " | grep b"}},
    }
    resources["package"]["until"] = BOOTED | {"command": "apt-get update --error-on=any"}
    resources["config"] |= root | after("package")
    resources["service"] |= after("site", "config")
    resources["check"] |= after("service")
    connection = {"user": "deploy", "privateKey": lab.key.private}
    vm = {"publicKey": lab.key.public}
    stack.settings = {"vm": vm, "connection": connection, "resources": resources}

    stack.run("up", "--skip-preview")
    assert stack.outputs()["check"] == f"deploy www-data\nboot {boot}\n"
    assert len(cloud.vm().run("journalctl --list-boots --quiet").splitlines()) == 2


@pytest.mark.parametrize(
    "power_state",
    [
        # The condition draws out the time between cloud-init's result and its `shutdown`.
        {"condition": "sleep 3"},
        # Longer than a rejected login is tried again, and only root can log in meanwhile.
        pytest.param({"delay": 4}, marks=[pytest.mark.long, pytest.mark.scenario]),
    ],
    ids=["at-once", "in-four-minutes"],
)
def test_a_command_waits_out_cloud_inits_own_reboot(guest, plugin, power_state):
    guest.user_data = {"power_state": {"mode": "reboot"} | power_state}
    guest.power_on()
    if "delay" in power_state:
        guest.wait_for("test -e /run/systemd/shutdown/scheduled")
    boots = "journalctl --list-boots --quiet | wc -l"
    inputs = guest.inputs(until=BOOTED, create=boots, sudo=True)
    assert plugin.create("SshCommand", inputs).outputs["stdout"].value == "2\n"


def test_only_a_shutdown_that_is_near_holds_a_wait(guest, plugin):
    guest.user_data = {"power_state": {"mode": "poweroff", "delay": 120}}
    guest.boot().wait_for("test -e /run/systemd/shutdown/scheduled")
    assert plugin.wait_for_ssh(guest.connection(), until=BOOTED, timeoutSeconds=60)["ready"]
    guest.run("shutdown -P +4")
    once = {"until": BOOTED, "timeoutSeconds": 0}
    hint = Hint("if cloud-init's `power_state` powers the host off")
    hint.is_raised_by(plugin.wait_for_ssh, guest.connection(), **once)
    guest.wait_for("test -e /run/nologin")
    hint = Hint("or cancel that as root with `shutdown -c`")
    hint.is_raised_by(plugin.wait_for_ssh, guest.connection(user="deploy"), timeoutSeconds=0)
    guest.run("shutdown -c")
    assert plugin.wait_for_ssh(guest.connection(user="deploy"), **once)["ready"]


def test_many_resources_share_one_cheap_check_of_cloud_init(guest, plugin):
    guest.user_data = HELD
    for program in ("cloud-init", "systemctl"):
        noting = f'echo "{program} $1" >>/var/asked; exec /usr/bin/{program} "$@"'
        guest.write(f"/usr/local/bin/{program}", "#!/bin/sh", noting, mode=0o755)
    guest.power_on()
    guest.wait_for("pgrep -f instance.*/runcmd[^.]*$")

    def count(words):
        return (guest.disk / "var/asked").read_text().count(words)

    def create(name):
        inputs = guest.inputs("root", until=BOOTED, create="test -e /open")
        return in_background(lambda: plugin.create("SshCommand", inputs, name=name))

    def rounds():
        """Each waiter repeats its status every 5 s, or 10 rounds."""
        return plugin.engine.messages("INFO").count("cloud-init is still running") * 10 // 8

    running = [create(f"command-{number}") for number in range(8)]
    wait_until(lambda: rounds() >= 30, "the waits to go on")
    assert count("systemctl is-failed") < 8 + 2 * rounds()
    guest.run("touch /open")
    for each in running:
        each.result()
    assert count("cloud-init status") == 0


def test_cloud_init_that_fails_or_is_killed_ends_the_wait(lab, plugin):
    failing, killed = lab.guest(), lab.guest()
    failing.user_data, killed.user_data = {"runcmd": ["false"]}, HELD
    failing.power_on()
    killed.power_on()
    killed.wait_for("pgrep -f instance.*/runcmd[^.]*$")
    killed.run("systemctl kill --signal KILL cloud-final")
    for guest, said in [(failing, "scripts_user"), (killed, "systemd unit failure")]:
        with pytest.raises(PluginError, match="cloud-init finished with an error") as error:
            plugin.wait_for_ssh(guest.connection(user="deploy"), until=BOOTED, timeoutSeconds=200)
        assert said in str(error.value)


def test_apts_locks_are_named_and_the_hints_way_waits_for_them(guest, plugin):
    guest.write("/hold.py", HOLDING_APTS_LOCKS)
    guest.boot().run("mkfifo /release; systemd-run python3 /hold.py")
    guest.wait_for("test -e /locked")

    def create(command, **inputs):
        return plugin.create("SshCommand", guest.inputs(create=command, **inputs))

    Hint("apt needs root").is_raised_by(create, "apt-get install -y hello")
    for command in ("apt-get update", "apt-get install -y hello"):
        Hint("move `apt-get update --error-on=any` to `until.command`").is_raised_by(
            create, command, sudo=True
        )
    until = {"command": "apt-get update --error-on=any"}
    running = in_background(lambda: create(f"{INSTALL} hello", sudo=True, until=until))
    plugin.engine.wait_for("`until.command` exited with status 100")
    guest.run(": >/release")
    guest.wait_for("pgrep -f Timeout=60[0]")
    assert not running.done()
    guest.run(": >/release")
    running.result()
    assert guest.run("hello") == "Hello, world!\n"
