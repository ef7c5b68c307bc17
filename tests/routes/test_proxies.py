"""`proxyUrl`, `proxyCommand` and ssh_config's ProxyCommand."""

import os
import subprocess

import pytest
from lab import PluginError, in_background, processes, wait_until
from lab.proxies import HttpProxy, SocksProxy, openssh_socks
from lab.relay import Relay
from lab.tools import SEARCH_PATH, plugin_binary, tool

USER, PASSWORD = "corp\\me", "p@ss: w/rd%"
SOCAT = "socat - TCP:%h:%p"
both_kinds = pytest.mark.parametrize("kind", [SocksProxy, HttpProxy])


def test_the_socks_proxy_of_openssh(lab, workstation, bastion, target):
    url = openssh_socks(lab, bastion)
    result = workstation.attempt(target.connection(proxyUrl=url), until={"command": "echo hi"})
    assert (result["hostKey"], result["stdout"]) == (target.host_key.public, "hi\n")
    (log,) = lab.root.glob("socks-*/ssh.log")
    wait_until(lambda: f"for {target.address} port" in log.read_text(), "ssh to log the stream")


@both_kinds
def test_a_proxy_takes_credentials_and_looks_the_name_up(lab, workstation, target, kind):
    proxy = kind(lab, USER, PASSWORD)
    proxy.names["inside.test"] = target.address
    connection = target.connection(host="inside.test", proxyUrl=proxy.url(USER, PASSWORD))
    assert workstation.attempt(connection)["hostKey"] == target.host_key.public
    assert proxy.requests == [("inside.test", target.port)]


@both_kinds
def test_a_proxy_reaches_an_ipv6_address(lab, workstation, target, kind):
    proxy, relay = kind(lab), Relay(lab, target, "::1")
    assert workstation.attempt(relay.connection(proxyUrl=proxy.url()))["ready"]
    assert proxy.requests == [("::1", relay.port)]


@both_kinds
def test_a_proxy_leads_to_the_first_jump_host(lab, workstation, bastion, target, kind):
    proxy = kind(lab)
    connection = target.connection(proxyUrl=proxy.url(), proxy=bastion.connection())
    assert workstation.attempt(connection)["hostKey"] == target.host_key.public
    assert proxy.requests == [(bastion.address, bastion.port)]


@both_kinds
def test_a_late_host_behind_a_proxy_is_waited_for(lab, workstation, plugin, target, kind):
    proxy, relay = kind(lab), Relay(lab, target)
    relay.refuse()
    connection = workstation.using(relay.connection(proxyUrl=proxy.url()))
    wait = in_background(lambda: plugin.wait_for_ssh(connection, timeoutSeconds=60))
    wait_until(lambda: len(proxy.requests) > 1 or wait.done(), "a second attempt")
    relay.forward()
    assert wait.result()["attempts"] > 1


@both_kinds
def test_wrong_credentials_fail_at_once_and_stay_secret(lab, workstation, target, kind):
    proxy = kind(lab, USER, PASSWORD)
    connection = target.connection(proxyUrl=proxy.url(USER, "hunter2"))
    message = workstation.failure(connection, timeoutSeconds=20)
    assert "proxyUrl" in message
    assert "timed out" not in message
    assert "hunter2" not in message


@pytest.mark.parametrize(
    "url",
    ["ftp://me:hunter2@{}", "me:hunter2@{}", "socks5://me:hunter2@[", "http://"],
)
def test_a_bad_url_is_named_and_not_repeated(workstation, target, url):
    message = workstation.failure(target.connection(proxyUrl=url.format(target.address)))
    assert "proxyUrl" in message
    assert "hunter2" not in message


def test_a_proxy_command_gets_its_tokens(lab, workstation, target):
    tokens = lab.folder("marks") / "tokens"
    workstation.ssh_config.write_text(f"Host app\nHostName {target.address}\n")
    command = f"sh -c 'echo \"$@\" >{tokens}; exec socat - TCP:$2:$3' sh %n %h %p %r 100%%"
    assert workstation.attempt(target.connection(host="app", proxyCommand=command))["ready"]
    assert tokens.read_text() == f"app {target.address} {target.port} root 100%\n"


def test_a_proxy_command_in_ssh_config_can_be_ssh_itself(workstation, bastion, target):
    command = f"ssh -F {bastion.ssh_config()} -W %h:%p {bastion.address}"
    workstation.ssh_config.write_text(f"Host *\nProxyCommand {command}\n")
    logins = bastion.sshd.logins()
    assert workstation.attempt(target.connection())["hostKey"] == target.host_key.public
    assert bastion.sshd.logins() == logins + 1


def test_a_proxy_command_is_run_again_for_a_late_host(lab, workstation, plugin, target):
    relay = Relay(lab, target)
    relay.refuse()
    connection = workstation.using(relay.connection(proxyCommand=SOCAT))
    wait = in_background(lambda: plugin.wait_for_ssh(connection, timeoutSeconds=60))
    plugin.engine.wait_for("Connection refused")
    relay.forward()
    assert wait.result()["attempts"] > 1


@pytest.mark.parametrize("end", ["close", "kill"])
def test_a_proxy_command_ends_with_the_plugin(lab, workstation, docker_host, end):
    tunnel = lab.tunnel(workstation.using(docker_host.connection(proxyCommand=SOCAT)))
    assert tunnel.docker.daemon_id() == docker_host.docker.daemon_id()
    folder = tunnel.plugin.home.parent
    assert "socat" in str([processes.command_line(pid) for pid in processes.marked(folder)])
    if end == "kill":
        tunnel.plugin.process.kill()
    tunnel.plugin.close()
    wait_until(lambda: not processes.marked(folder), "the command to end", timeout=20)
    # A killed plugin leaves its socket; the next one to use the address clears it away.
    tunnel.reopen()


def test_a_proxy_command_that_hangs_is_ended(lab, workstation, plugin, target):
    command = "sh -c 'sleep 1000; true'"
    connection = workstation.using(target.connection(proxyCommand=command, perDialTimeout=1))
    with pytest.raises(PluginError):
        plugin.wait_for_ssh(connection, timeoutSeconds=0)
    alone = [plugin.process.pid]
    wait_until(lambda: processes.marked(plugin.home.parent) == alone, "its end", timeout=20)


def test_no_process_has_the_proxys_password_as_an_argument(lab, workstation, docker_host):
    proxy = SocksProxy(lab, "me", "hunter2")
    connection = docker_host.connection(proxyUrl=proxy.url("me", "hunter2"))
    tunnel = lab.tunnel(workstation.using(connection))
    assert tunnel.docker.daemon_id() == docker_host.docker.daemon_id()
    commands = [processes.command_line(pid) for pid in processes.marked(tunnel.plugin.home.parent)]
    assert commands
    assert "hunter2" not in str(commands)


def test_two_ways_to_say_the_same_are_refused(workstation, bastion, target):
    for clash in (
        {"proxy": bastion.connection(), "jumpHosts": [bastion.connection()]},
        {"proxyUrl": f"socks5://{bastion.address}:{bastion.port}", "proxyCommand": SOCAT},
    ):
        message = workstation.failure(target.connection(**clash))
        assert all(name in message for name in clash)


def test_a_proxy_command_cannot_prompt_on_the_terminal(workstation, target):
    ask = "sh -c 'if (: </dev/tty); then echo a terminal; else echo no terminal; fi >&2; exit 1'"
    workstation.ssh_config.write_text(f"ProxyCommand {ask}\n")
    probe = [plugin_binary(), "probe", "--client", workstation.client, "-F", workstation.ssh_config]
    on_a_terminal = [tool("setsid"), "--ctty", "sh", "-c", ': </dev/tty && exec "$@"', "sh"]
    ours, terminal = os.openpty()
    with open(ours), open(terminal) as stdin:
        done = subprocess.run(
            [*on_a_terminal, *probe, "-i", target.key.path, f"{target.address}:{target.port}"],
            env={"PATH": SEARCH_PATH, "HOME": str(workstation.home)},
            stdin=stdin,
            capture_output=True,
            text=True,
        )
    assert done.returncode == 3
    assert "no terminal" in done.stdout + done.stderr
