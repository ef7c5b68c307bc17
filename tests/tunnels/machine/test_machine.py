"""`machine`, and the outputs that a preview knows, driven as the engine drives them."""

import pytest
from lab import UNKNOWN, PluginError, Secret
from lab.docker_api import DockerApi

KINDS = {"SshReady": {}, "TunnelTarget": {"stdio": {"command": "cat"}}}
READY_OUTPUTS = {"host", "port", "user", "hostKey", "hostKeyFingerprint", "stdout"}
NEW_EACH_TIME = {"command": "cat /proc/sys/kernel/random/uuid"}


def known(resource):
    unknown = (UNKNOWN, Secret(UNKNOWN))
    return {name: value for name, value in resource.outputs.items() if value not in unknown}


@pytest.mark.parametrize("kind", KINDS)
def test_another_host_key_is_taken_only_with_a_new_or_first_machine(
    lab, machine, target, plugin, kind
):
    here, there = ({"connection": each.connection(), **KINDS[kind]} for each in (target, machine))
    unnamed, named = plugin.create(kind, here), plugin.create(kind, here | {"machine": "a"})

    for old, name in (
        (unnamed, None),
        (unnamed, ""),
        (named, "a"),
        (named, Secret("a")),
        (named, None),
    ):
        with machine.sshd.expecting_no_credentials(), pytest.raises(PluginError, match="`machine`"):
            lab.plugin().update(old, there | {"machine": name})
    for old in (unnamed, named):
        assert (
            plugin.update(old, there | {"machine": "b"}).outputs["hostKey"]
            == machine.host_key.public
        )


@pytest.mark.parametrize("kind", KINDS)
def test_removing_machine_dials_nothing(machine, plugin, kind):
    inputs = {"connection": machine.connection(), **KINDS[kind]}
    named = plugin.create(kind, inputs | {"machine": "a"})
    for preview in (True, False):
        assert plugin.update(named, inputs, preview=preview).outputs == named.outputs
    assert machine.sshd.connections() == 1


def test_a_first_machine_does_not_forget_the_bastions_key(lab, machine, target, plugin):
    inputs = {"connection": target.connection(jumpHosts=[machine.connection()])}
    ready = plugin.create("SshReady", inputs)
    machine.sshd.host_keys = [lab.new_key()]
    machine.sshd.restart()
    with pytest.raises(PluginError, match="jump host"):
        lab.plugin().update(ready, inputs | {"machine": "a"})


def test_a_new_bastion_explains_new_triggers(lab, machine, target, plugin):
    inputs = {"connection": target.connection(jumpHosts=[machine.connection()])}
    inputs |= KINDS["TunnelTarget"]
    tunnel = plugin.create("TunnelTarget", inputs | {"triggers": [1]})
    machine.sshd.host_keys = [lab.new_key()]
    machine.sshd.restart()
    tunnel = plugin.update(tunnel, inputs | {"triggers": [2]})
    assert plugin.engine.messages("WARNING") == ""
    plugin.update(tunnel, inputs | {"triggers": [3]})
    plugin.engine.wait_for("neither the host nor its key did", "WARNING")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("value", "problem"),
    [(7, "must be a string"), ("x" * 5000, "is too long")],
    ids=["number", "long"],
)
def test_a_bad_machine_is_named(target, plugin, kind, value, problem):
    with pytest.raises(PluginError, match=f"`machine` {problem}"):
        plugin.check(kind, {"connection": target.connection(), "machine": value})


def test_what_a_preview_of_ssh_ready_knows_is_what_the_update_gives(lab, machine, target, plugin):
    machine.accounts.add("deploy", keys=[lab.key])
    inputs = {"connection": machine.connection(), "machine": "a", "until": NEW_EACH_TIME}
    ready = plugin.create("SshReady", inputs)
    by_bastion = machine.connection(jumpHosts=[target.connection()])
    pinned = machine.connection(hostKey=machine.host_key.public)
    for previewed, given, unknown in [
        (
            {"connection": machine.connection(privateKey=UNKNOWN)},
            {"timeoutSeconds": 5, "connection": machine.connection(perDialTimeout=9)},
            set(),
        ),
        ({"connection": by_bastion | {"jumpHosts": UNKNOWN}}, {"connection": by_bastion}, set()),
        ({"timeoutSeconds": UNKNOWN}, {"timeoutSeconds": 5}, set()),
        ({"connection": Secret(by_bastion)}, None, set()),
        (
            {"connection": machine.connection(host=UNKNOWN)},
            {"connection": by_bastion},
            {"host", "port", "user"},
        ),
        ({"connection": machine.connection(user="deploy")}, None, {"stdout"}),
        ({"until": {"command": "echo new"}}, None, {"stdout"}),
        ({"until": None}, None, set()),
        ({"connection": pinned}, None, {"hostKey", "hostKeyFingerprint", "stdout"}),
        ({"machine": "b"}, None, READY_OUTPUTS),
        ({"triggers": [1]}, None, READY_OUTPUTS),
    ]:
        connections = machine.sshd.connections()
        foreseen = known(plugin.update(ready, inputs | previewed, preview=True))
        assert machine.sshd.connections() == connections
        assert READY_OUTPUTS - set(foreseen) == unknown, previewed.keys()
        outputs = plugin.update(ready, inputs | (given or previewed)).outputs
        assert foreseen.items() <= outputs.items()
        # `hostKey` may name another machine, and here it does not.
        is_another_question = "until" in previewed or "stdout" in unknown
        keeps_stdout = previewed.get("connection") is pinned or not is_another_question
        assert (outputs["stdout"] == ready.outputs["stdout"]) == keeps_stdout


@pytest.mark.parametrize(
    ("naming", "is_kept"),
    [({}, False), ({"machine": "a"}, True), ({"triggers": [1]}, True)],
    ids=str,
)
def test_stdout_outlasts_a_new_address_only_where_the_program_names_the_machine(
    machine, plugin, naming, is_kept
):
    inputs = {"connection": machine.connection(), "until": NEW_EACH_TIME, **naming}
    ready = plugin.create("SshReady", inputs)
    machine.move()
    for preview in (True, False):
        moved = plugin.update(ready, inputs | {"connection": machine.connection()}, preview=preview)
        assert (moved.outputs.get("stdout") == ready.outputs["stdout"]) == is_kept


def test_a_first_machine_at_a_new_address_takes_a_new_stdout(machine, plugin):
    """It may be another VM that has been given the same host key."""
    ready = plugin.create("SshReady", {"connection": machine.connection(), "until": NEW_EACH_TIME})
    machine.move()
    inputs = {"connection": machine.connection(), "until": NEW_EACH_TIME, "machine": "b"}
    assert plugin.update(ready, inputs).outputs["stdout"] != ready.outputs["stdout"]


@pytest.mark.long
def test_a_preview_and_its_update_send_fewer_than_five_wrong_passwords(lab, machine):
    machine.accounts.set_password("root", "first")
    old, new = (
        {"connection": machine.connection(privateKey=None, password=each), **KINDS["TunnelTarget"]}
        for each in ("first", "typo")
    )
    tunnel = lab.plugin().create("TunnelTarget", old)
    machine.accounts.set_password("root", "second")

    assert known(lab.plugin().update(tunnel, new, preview=True)) == {}
    with pytest.raises(PluginError, match="password"):
        lab.plugin().update(tunnel, new)
    assert machine.sshd.wrong_passwords() == 4


def test_a_preview_holds_the_address_with_the_old_key_and_never_tries_the_new_one(lab, plugin):
    machine = lab.machine(docker=True)
    old = plugin.create("TunnelTarget", {"connection": machine.connection()})
    inputs = {"connection": machine.connection(privateKey=lab.new_key().private)}
    previewer = lab.plugin()
    previewed = previewer.update(old, inputs, preview=True)
    assert previewed.outputs == old.outputs | {"tunnel": UNKNOWN}
    docker = DockerApi(old.outputs["dockerHost"])
    assert docker.daemon_id() == machine.docker.daemon_id()
    assert machine.sshd.connections() == machine.sshd.logins()

    previewer.close()
    with pytest.raises(FileNotFoundError):
        docker.daemon_id()


@pytest.mark.parametrize(
    "change",
    [
        {"machine": "b"},
        {"machine": UNKNOWN},
        {"triggers": [1]},
        {"stdio": {"command": "sh"}},
        {"localPort": 20001},
    ],
    ids=str,
)
def test_a_tunnel_that_may_lead_elsewhere_is_not_held_open(machine, plugin, change):
    inputs = {"connection": machine.connection(), "machine": "a", **KINDS["TunnelTarget"]}
    old = plugin.create("TunnelTarget", inputs)
    assert known(plugin.update(old, inputs | change, preview=True)) == {}
    assert machine.sshd.connections() == 1
