"""Bastions, given as `proxy`, `jumpHosts` or ProxyJump. Every machine takes a key of its own."""

import pytest
from lab import PluginError, Secret, in_background, wait_until
from lab.proxies import SocksProxy
from lab.relay import Relay
from lab.streams import connect, read


def forwards(bastion, to):
    """How often the bastion has been asked for that machine."""
    return bastion.sshd.log().count(f"target {to.address} port {to.port}")


@pytest.fixture(scope="module", autouse=True)
def _log_forwarding(bastion, inner_bastion):
    for machine in (bastion, inner_bastion):
        machine.sshd.config = ["LogLevel DEBUG1"]
        machine.sshd.restart()


def test_proxy_is_one_bastion_as_in_pulumi_command(workstation, bastion, target):
    before = forwards(bastion, target)
    proxy = bastion.connection(dialErrorLimit=10, perDialTimeout=15)
    result = workstation.attempt(target.connection(proxy=proxy))
    assert (result["host"], result["hostKey"]) == (target.address, target.host_key.public)
    assert forwards(bastion, target) == before + 1


def test_jump_hosts_go_outermost_first(workstation, bastion, inner_bastion, target):
    before = forwards(bastion, inner_bastion), forwards(inner_bastion, target)
    hops = [each.connection(hostKey=each.host_key.public) for each in (bastion, inner_bastion)]
    connection = target.connection(jumpHosts=hops, hostKey=target.host_key.fingerprint)
    assert workstation.attempt(connection)["hostKey"] == target.host_key.public
    assert forwards(bastion, inner_bastion) == before[0] + 1
    assert forwards(inner_bastion, target) == before[1] + 1


@pytest.mark.parametrize("wrong", [0, 1, 2])
@pytest.mark.parametrize("field", ["privateKey", "hostKey"])
def test_a_failure_names_its_hop(lab, workstation, bastion, inner_bastion, target, wrong, field):
    machines = [bastion, inner_bastion, target]
    hops = [each.connection() for each in machines]
    hops[wrong][field] = lab.key.private if field == "privateKey" else lab.key.public
    logins = machines[wrong].sshd.logins()

    headline = workstation.failure(hops[2] | {"jumpHosts": hops[:2]}).splitlines()[0]
    assert machines[wrong].address in headline
    assert ("(login)" if field == "privateKey" else "(host key)") in headline
    assert machines[wrong].sshd.logins() == logins


def test_a_hop_takes_a_password_or_is_refused_by_name(workstation, bastion, target):
    user = f"guest-{workstation.client}"
    bastion.accounts.add(user, password="open sesame")
    proxy = bastion.connection(user=user, privateKey=None, password="open sesame")
    if workstation.client == "builtin":
        assert workstation.attempt(target.connection(proxy=proxy))["ready"]
    else:
        assert "proxy.password" in workstation.failure(target.connection(proxy=proxy))


def test_a_name_is_looked_up_by_the_bastion(workstation, bastion, target):
    bastion.sandbox.run("sh", "-c", "rm -f /etc/hosts /etc/nsswitch.conf")
    bastion.sandbox.path("/etc/nsswitch.conf").write_text("hosts: files\n")
    bastion.sandbox.path("/etc/hosts").write_text(f"{target.address} inside.test\n")
    result = workstation.attempt(target.connection(host="inside.test", proxy=bastion.connection()))
    assert (result["host"], result["hostKey"]) == ("inside.test", target.host_key.public)


def test_proxy_jump_in_ssh_config(workstation, bastion, inner_bastion, target):
    workstation.ssh_config.write_text(f"""
Host outer
    HostName {bastion.address}
    IdentityFile {bastion.key.path}
Host {inner_bastion.address}
    IdentityFile {inner_bastion.key.path}
Host app
    HostName {target.address}
    IdentityFile {target.key.path}
    ProxyJump outer,root@{inner_bastion.address}:{inner_bastion.port}
Host *
    Port {target.port}
""")
    before = forwards(bastion, inner_bastion), forwards(inner_bastion, target)
    result = workstation.attempt({"host": "app"})
    assert (result["host"], result["port"]) == (target.address, target.port)
    assert forwards(bastion, inner_bastion) == before[0] + 1
    assert forwards(inner_bastion, target) == before[1] + 1


def test_a_given_bastion_wins_over_ssh_config(workstation, bastion, inner_bastion, target):
    jump = f"{inner_bastion.address}:{inner_bastion.port}"
    workstation.ssh_config.write_text(f"Host {target.address}\nProxyJump {jump}\n")
    before = inner_bastion.sshd.connections()
    assert workstation.attempt(target.connection(proxy=bastion.connection()))["ready"]
    assert inner_bastion.sshd.connections() == before


def test_a_proxy_jump_that_leads_to_itself_is_refused(workstation, target):
    workstation.ssh_config.write_text("Host a\nProxyJump b\nHost b\nProxyJump a\n")
    assert "ProxyJump" in workstation.failure(target.connection(host="a"), timeoutSeconds=5)


def test_hosts_behind_one_bastion_share_one_login(lab, workstation, plugin, bastion, target):
    hosts = [Relay(lab, target) for _ in range(3)]
    for host in hosts:
        host.refuse()
    logins = bastion.sshd.logins()

    def wait_for(host):
        connection = workstation.using(host.connection(proxy=bastion.connection()))
        return in_background(lambda: plugin.wait_for_ssh(connection, timeoutSeconds=60))

    waits = [wait_for(host) for host in hosts]
    wait_until(lambda: all(forwards(bastion, host) > 1 for host in hosts), "retries", timeout=20)
    for host in hosts:
        host.forward()
    assert [wait.result()["host"] for wait in waits] == [host.address for host in hosts]
    assert bastion.sshd.logins() == logins + 1


def start_a_connect_that_hangs(lab, workstation, plugin, bastion, target):
    dead = Relay(lab, target)
    dead.drop()
    connection = dead.connection(proxy=bastion.connection(), perDialTimeout=0)
    [wait] = plugin.start_waits([workstation.using(connection)])
    wait_until(lambda: forwards(bastion, dead), "the bastion to try the host")
    return wait


def test_a_host_that_drops_packets_delays_no_other(lab, workstation, plugin, bastion, target):
    hanging = start_a_connect_that_hangs(lab, workstation, plugin, bastion, target)
    healthy = workstation.using(target.connection(proxy=bastion.connection()))
    assert plugin.wait_for_ssh(healthy, timeoutSeconds=0)["ready"]
    assert not hanging.done()


def test_a_host_that_drops_packets_delays_no_stream(lab, workstation, bastion, target):
    healthy = workstation.using(target.connection(proxy=bastion.connection()))
    its_sshd = {"host": target.address, "port": target.port}
    tunnel = lab.tunnel(healthy, tcp=its_sshd, reconnectSeconds=20)
    hanging = start_a_connect_that_hangs(lab, workstation, tunnel.plugin, bastion, target)
    with connect(tunnel) as stream:
        assert read(stream, 8) == b"SSH-2.0-"
    assert not hanging.done()


def test_channels_that_fail_together_each_give_their_own_reason(lab, workstation, plugin, target):
    closed, forbidden = ([Relay(lab, target) for _ in range(15)] for _ in range(2))
    for host in closed:
        host.refuse()
    permitted = " ".join(f"{host.address}:{host.port}" for host in closed)
    proxy = lab.machine(sshd_config=[f"PermitOpen {permitted}"]).connection()
    hosts = [host for pair in zip(closed, forbidden, strict=True) for host in pair]
    connections = [workstation.using(host.connection(proxy=proxy)) for host in hosts]
    errors = [wait.error() for wait in plugin.start_waits(connections, timeoutSeconds=0)]
    for error in errors[0::2]:
        assert "says: Connection refused" in error and "forbids" not in error
    for error in errors[1::2]:
        assert "forbids forwarding" in error and "refused" not in error


def test_a_shared_login_is_not_lent_to_other_credentials(lab, workstation, plugin, bastion, target):
    good = workstation.using(target.connection(proxy=bastion.connection()))
    assert plugin.wait_for_ssh(good, timeoutSeconds=0)["ready"]
    for change in ({"hostKey": lab.key.public}, {"user": "nobody"}):
        bad = good | {"proxy": bastion.connection(**change)}
        with pytest.raises(PluginError, match=bastion.address):
            plugin.wait_for_ssh(bad, timeoutSeconds=0)


def test_a_wait_outlasts_a_late_and_rebooting_bastion(lab, workstation, plugin, bastion, target):
    gate, host = Relay(lab, bastion), Relay(lab, target)
    gate.refuse()
    host.refuse()
    connection = workstation.using(host.connection(proxy=gate.connection()))
    wait = in_background(lambda: plugin.wait_for_ssh(connection, timeoutSeconds=60))
    plugin.engine.wait_for(gate.address, "INFO")
    gate.forward()
    wait_until(lambda: forwards(bastion, host), "the bastion to try the host", timeout=20)
    gate.cut()
    host.forward()
    assert wait.result()["ready"]


def test_a_jump_hosts_pin_belongs_to_its_address(lab, workstation, bastion, inner_bastion, target):
    gate = Relay(lab, bastion)

    def inputs(proxy, **more):
        connection = workstation.using(target.connection(jumpHosts=[proxy]))
        return {"connection": connection, "timeoutSeconds": 0, **more}

    ready = lab.plugin().create("SshReady", inputs(gate.connection()))

    # Another machine at the same address is turned down, before it sees a key.
    gate.machine = inner_bastion
    logins = inner_bastion.sshd.logins()
    with pytest.raises(PluginError, match=r"\(host key\)") as error:
        lab.plugin().update(ready, inputs(gate.connection()))
    for expected in (
        gate.address,
        bastion.host_key.fingerprint,
        inner_bastion.host_key.fingerprint,
    ):
        assert expected in str(error.value)
    assert inner_bastion.sshd.logins() == logins

    # At another address it is a new jump host, and new triggers forget the pin.
    for changed in (inputs(inner_bastion.connection()), inputs(gate.connection(), triggers=[2])):
        assert lab.plugin().update(ready, changed).outputs["hostKey"] == target.host_key.public


def test_a_tunnel_works_behind_a_bastion(lab, workstation, bastion, docker_host):
    gate = Relay(lab, bastion)
    connection = workstation.using(docker_host.connection(proxy=gate.connection()))
    tunnel = lab.tunnel(connection, timeoutSeconds=30, reconnectSeconds=20)
    assert tunnel.docker.daemon_id() == docker_host.docker.daemon_id()

    connections = gate.connections()
    tunnel.reopen()
    assert tunnel.docker.daemon_id() == docker_host.docker.daemon_id()
    assert gate.connections() == connections + 1

    # The tunnel's own process demands the bastion's pin too.
    gate.machine = docker_host
    tunnel.reopen()
    assert tunnel.docker.request("GET", "/_ping")[0] == 502
    tunnel.plugin.engine.wait_for(bastion.host_key.fingerprint, "ERROR")


def test_secrets_on_every_hop_are_marked(lab, workstation, plugin, bastion, target):
    secrets = {"privateKey": lab.key.private, "privateKeyPassword": "phrase"}
    secrets |= {"password": "word"} if workstation.client == "builtin" else {}
    marked = {name: Secret(value) for name, value in secrets.items()}
    hop = bastion.connection(**secrets)

    def checked(kind, **route):
        connection = workstation.using(target.connection(**secrets, **route))
        return plugin.check(kind, {"connection": connection})["connection"]

    for kind in ("SshReady", "TunnelTarget"):
        one = checked(kind, proxy=hop, proxyUrl="socks5://me:word@127.0.0.1:1")
        chain = checked(kind, jumpHosts=[hop, hop], proxyCommand="relay --token word")
        for each in (one, one["proxy"], chain, *chain["jumpHosts"]):
            assert {name: each[name] for name in secrets} == marked
        assert isinstance(one["proxyUrl"], Secret)
        assert isinstance(chain["proxyCommand"], Secret)


@pytest.mark.cli
def test_state_holds_no_secret_of_any_hop_in_clear(lab, bastion, inner_bastion, docker_host, stack):
    socks = SocksProxy(lab, "me", "proxy-password")
    hops = [bastion.connection(), inner_bastion.connection(password="hop-password")]
    connection = docker_host.connection(jumpHosts=hops, proxyUrl=socks.url("me", "proxy-password"))
    stack.settings |= {
        "machine": {"address": docker_host.address, "port": docker_host.port},
        "tunnel": {"connection": connection},
        "ready": {"connection": connection},
    }
    up = stack.run("up", "--skip-preview")
    assert set(docker_host.docker.containers()) == {"web"}
    state = stack.state_text()
    destroy = stack.run("destroy", "--skip-preview")
    assert docker_host.docker.containers() == {}

    for text in (state, up.output, destroy.output):
        assert "proxy-password" not in text
        assert "hop-password" not in text
        assert not any(each.key.appears_in(text) for each in (bastion, inner_bastion, docker_host))
