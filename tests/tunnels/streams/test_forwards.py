"""`forwards`: many ports through one tunnel."""

import pytest
from lab import UNKNOWN, PluginError, Secret, in_background
from lab.hints import Hint
from lab.lab import unused_port
from lab.listener import Listener, says
from lab.machine import new_address
from lab.streams import StreamService, ask, connect, echoes, read, serves

TARGET = "TunnelTarget"


@pytest.fixture
def there(service):
    return service.target("tcp")["tcp"]


@pytest.fixture
def sshd(host):
    """A forward to something that speaks first."""
    return {"host": host.address, "port": host.port}


def greeting(port):
    with connect(port) as client:
        return read(client, 8)


@pytest.mark.parametrize("client", ["builtin", "openssh"])
def test_each_forward_leads_to_its_own_service_over_one_login(open_tunnel, host, there, sshd):
    wanted = unused_port()
    tunnel = open_tunnel(forwards={"a": there, "b": there | {"localPort": wanted}, "sshd": sshd})
    outputs, logins = tunnel.target.outputs, host.sshd.logins()
    assert (outputs["localHost"], outputs["localPort"], tunnel.ports["b"]) == (
        "127.0.0.1",
        0,
        wanted,
    )
    assert outputs["dockerHost"].startswith("unix:///dev/null/")
    clients = [in_background(lambda name=name: serves(tunnel.ports[name])) for name in "abab"]
    assert greeting(tunnel.ports["sshd"]) == b"SSH-2.0-"
    assert all(each.result() for each in clients)
    assert host.sshd.logins() == logins + 1


def test_beside_docker_they_share_its_login_and_do_not_wait_for_it(
    open_tunnel, host, docker, there
):
    tunnel = open_tunnel(docker={}, forwards={"a": there})
    logins = host.sshd.logins()
    pinged = in_background(lambda: serves(tunnel))
    assert serves(tunnel.ports["a"])
    assert pinged.result()
    assert (host.sshd.logins(), tunnel.target.outputs["localHost"]) == (logins + 1, "127.0.0.1")

    docker.stop()
    try:
        tunnel.reopen()
        pinged = in_background(lambda: serves(tunnel))
        assert serves(tunnel.ports["a"])
    finally:
        docker.start()
    assert pinged.result()


def test_a_change_moves_no_other_port(open_tunnel, there, sshd):
    tunnel = open_tunnel(tcp=there, forwards={"a": there, "b": there}, socks={})
    before = (tunnel.local_address, tunnel.socks_url, tunnel.ports["a"])
    removed = tunnel.ports["b"]
    for forwards in ({"0": there, "a": there}, {"a": sshd}, {"a": there, "b": there}):
        tunnel.update(forwards=forwards)
        assert (tunnel.local_address, tunnel.socks_url, tunnel.ports["a"]) == before
        assert set(tunnel.ports) == set(forwards)
    assert tunnel.ports["b"] == removed
    assert serves(tunnel)


def test_a_service_that_is_down_holds_up_only_itself(lab, open_tunnel, there):
    other = lab.machine(sshd=False)
    late = StreamService(other).target("tcp")["tcp"]
    tunnel = open_tunnel(forwards={"a": there, "late": late})
    with ask(tunnel.ports["a"], "echo") as client:
        other.destroy()
        with pytest.raises(ConnectionResetError):
            greeting(tunnel.ports["late"])
        assert echoes(client)
    tunnel.plugin.engine.wait_for(str(late["port"]), "ERROR")
    tunnel.update(forwards={"a": there, "late": late, "b": there})
    with pytest.raises(PluginError, match="this is the forward `new`"):
        tunnel.update(forwards={"a": there, "new": late})


def test_a_preview_knows_each_port_that_leads_somewhere(lab, open_tunnel, there):
    tunnel = open_tunnel(forwards={"a": there, "gone": there})
    tunnel.plugin.close()
    down = {"host": there["host"], "port": unused_port()}

    def preview(**changes):
        plugin = lab.plugin()
        outputs = plugin.update(tunnel.target, tunnel.inputs | changes, preview=True).outputs
        ports = outputs["localPorts"]
        assert ports == UNKNOWN or all(serves(port) for port in ports.values() if port != UNKNOWN)
        plugin.close()
        return outputs

    kept = {"a": tunnel.ports["a"]}
    assert preview(forwards=UNKNOWN)["localPorts"] == UNKNOWN
    for new in (down, there | {"host": UNKNOWN}):
        outputs = preview(forwards={"a": there, "b": new}, socks={})
        assert outputs["localPorts"] == kept | {"b": UNKNOWN}
        assert outputs["socksUrl"] == Secret(UNKNOWN)
    foreseen = preview(forwards={"a": there, "b": there})["localPorts"]
    tunnel.update(forwards={"a": there, "b": there})
    assert foreseen == tunnel.ports


def test_a_wait_for_one_service_leaves_the_others_in_peace(lab, open_tunnel):
    healthy = Listener(new_address(), 0, says())
    lab.callback(healthy.close)
    forwards = {"up": {"host": healthy.address, "port": healthy.port}}
    forwards["down"] = {"host": healthy.address, "port": unused_port()}
    forwards["wrong"] = {"host": new_address(), "port": healthy.port}
    with pytest.raises(PluginError, match=r"(?s)this is the forward `down`.*`wrong` fails too"):
        open_tunnel(forwards=forwards, timeoutSeconds=2)
    assert healthy.connections == 1


def test_beside_docker_a_forward_may_lead_to_a_container_that_is_yet_to_come(
    lab, open_tunnel, docker
):
    address, port = new_address(), unused_port()
    tunnel = open_tunnel(docker={}, forwards={"db": {"host": address, "port": port}})
    tunnel.update(triggers=["a new machine"])
    assert serves(tunnel)
    lab.callback(Listener(address, port, says(b"at last!")).close)
    assert greeting(tunnel.ports["db"]) == b"at last!"


@pytest.mark.parametrize("is_fixed", [False, True])
def test_a_preview_and_an_update_that_add_a_forward_share_its_port(
    lab, open_tunnel, there, is_fixed
):
    tunnel = open_tunnel(forwards={"a": there})
    forwards = {"a": there, "b": there | ({"localPort": unused_port()} if is_fixed else {})}
    previews = [
        lab.plugin().update(tunnel.target, tunnel.inputs | {"forwards": forwards}, preview=True)
        for _ in range(2)
    ]
    tunnel.update(forwards=forwards)
    assert [each.outputs["localPorts"] for each in previews] == [tunnel.ports] * 2
    assert serves(tunnel.ports["b"])


def test_a_forward_can_have_the_targets_port_only_in_its_place(open_tunnel, there, sshd):
    tunnel = open_tunnel(tcp=there)
    port = tunnel.local_address[1]
    forwards = {"a": sshd | {"localPort": port}}
    for taker in ({"forwards": forwards}, {"socks": {"localPort": port}}):
        with pytest.raises(PluginError, match="which is in use as `localPort`"):
            tunnel.update(**taker)
    tunnel.update(tcp=None, forwards=forwards)
    tunnel.update(forwards={"a": sshd})
    assert (tunnel.ports, greeting(port)) == ({"a": port}, b"SSH-2.0-")


def test_secret_names_stay_secret(lab, host, there):
    inputs = {"connection": host.connection(), "forwards": Secret({"payroll": there})}
    outputs = lab.plugin().create(TARGET, inputs).outputs
    assert isinstance(outputs.pop("localPorts"), Secret)
    recorded = outputs.pop("tunnel")
    assert isinstance(recorded.pop("forwards"), Secret)
    assert isinstance(recorded["target"].pop("forwards"), Secret)
    assert "payroll" not in str([outputs, recorded])

    down = Secret({"payroll": there | {"port": unused_port()}})
    for forwards in (down, Secret({"payroll!": there})):
        with pytest.raises(PluginError) as error:
            lab.plugin().create(TARGET, inputs | {"forwards": forwards, "timeoutSeconds": 0})
        assert "payroll" not in str(error.value)


def test_a_default_docker_tunnel_is_told_that_it_loses_docker(lab, open_tunnel, docker, there):
    tunnel, plugin = open_tunnel(), lab.plugin()
    address = tunnel.docker_host
    plugin.update(tunnel.target, tunnel.inputs | {"forwards": {"a": there}}, preview=True)
    warning = Hint("to keep it, add {} and run a plain `up`").is_in(
        plugin.engine.messages("WARNING")
    )
    assert "add `docker: {}` and" in warning
    tunnel.update(forwards={"a": there})
    tunnel.update(docker={})
    assert (tunnel.docker_host, tunnel.docker.daemon_id()) == (address, docker.daemon_id())


def test_bad_forwards_are_refused_with_a_fix(open_tunnel, there):
    port = unused_port()
    fixed, many = there | {"localPort": port}, {f"n{number}": there for number in range(101)}
    for hint, bad, good in [
        (Hint("use `socks`, which reaches"), {"forwards": many}, {"socks": {}}),
        (
            Hint("letters, digits, `_`, `-` and `.`"),
            {"forwards": {"a=b": there}},
            {"forwards": {"a-b": there}},
        ),
        (
            Hint("differ in more than case"),
            {"forwards": {"a-b": there, "A_B": there}},
            {"forwards": {"a-b": there, "A_C": there}},
        ),
        (
            Hint("move it into the forward"),
            {"forwards": {"a": there}, "localPort": port},
            {"forwards": {"a": fixed}},
        ),
        (
            Hint("change one, or leave it out"),
            {"forwards": {"a": fixed}, "socks": {"localPort": port}},
            {"forwards": {"a": fixed}, "socks": {}},
        ),
    ]:
        hint.is_raised_by(open_tunnel, **bad)
        tunnel = open_tunnel(**good)
        assert all(map(serves, tunnel.ports.values()))
        tunnel.plugin.close()

    tunnel = open_tunnel(forwards={"a": there})
    thief = there | {"localPort": tunnel.ports["a"]}
    Hint("ask for another port, or give both").is_raised_by(
        tunnel.update, forwards={"a": there, "b": thief}
    )
    tunnel.update(forwards={"a": fixed, "b": thief})
    assert all(map(serves, tunnel.ports.values()))
    with pytest.raises(PluginError, match=r'`forwards\["a"\].port` is required'):
        open_tunnel(forwards={"a": {}})
