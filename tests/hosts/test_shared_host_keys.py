"""A resource with no record of a host's key goes by those of other resources, then known_hosts."""

import pytest
from lab import PluginError, Secret
from lab.hints import Hint
from lab.host_kinds import OTHER_KINDS
from lab.site import changed, read_tree

pytestmark = pytest.mark.not_on(*OTHER_KINDS, reason="the host's tools play no part")

ANOTHER_KEY = Hint("a `machine` that no other VM has had")


def rekey(machine, lab):
    machine.sshd.host_keys = [lab.new_key()]
    machine.sshd.restart()


def add_secret(site, **inputs):
    inputs = site.inputs(path=site.disk / "secret", content=Secret("token"), **inputs)
    return site.plugin.create("SshFile", inputs, name="fifth")


@pytest.mark.parametrize("machine", [None, "vm-1"])
@pytest.mark.parametrize("kind", ["SshCommand", "SshFile", "SshReady", "TunnelTarget"])
def test_a_new_resource_is_refused_a_key_that_another_would_refuse(lab, site, kind, machine):
    inputs = {
        "SshCommand": {"create": "true"},
        "SshFile": {"path": "file", "content": ""},
        "TunnelTarget": {"socks": {}},
    }.get(kind, {})
    old = site.plugin.create(kind, site.inputs(machine=machine, **inputs), name="first")
    rekey(site.machine, lab)
    if machine:
        site.machine.move()
    site.next_operation().diff(old, old.inputs)
    with site.machine.sshd.expecting_no_credentials():
        assert "recorded by `first`" in ANOTHER_KEY.is_raised_by(add_secret, site, machine=machine)
    assert read_tree(site.disk) == {}
    add_secret(
        site, machine=machine, connection=site.connection(hostKey=site.machine.host_key.public)
    )


def test_a_record_that_comes_after_the_login_fails_the_operation(lab, site):
    old = site.command("true")
    site.next_operation()
    add_secret(site)
    site.plugin.diff(old, old.inputs)

    rekey(site.machine, lab)
    site.next_operation()
    add_secret(site)
    assert "`fifth` has logged in" in ANOTHER_KEY.is_raised_by(site.plugin.diff, old, old.inputs)


@pytest.mark.parametrize("order", ["new first", "old first"])
def test_a_new_machine_at_the_old_address_outdates_the_records(lab, site, order):
    old = site.command("true", machine="vm-1")
    rekey(site.machine, lab)
    site.next_operation().read(old)
    steps = [lambda: add_secret(site, machine="vm-2"), lambda: site.change(old, machine="vm-2")]
    for step in steps if order == "new first" else reversed(steps):
        assert step().outputs["hostKeys"] != old.outputs["hostKeys"]


def test_a_jump_host_is_held_to_the_record_of_another_resource(lab, site):
    bastion, other = lab.machine(), lab.machine()
    old = site.command("true", connection=other.connection(proxy=bastion.connection()))
    rekey(bastion, lab)
    site.next_operation().diff(old, old.inputs)
    behind = other.connection(host=site.machine.address, proxy=bastion.connection())
    with bastion.sshd.expecting_no_credentials():
        assert "jump host" in ANOTHER_KEY.is_raised_by(add_secret, site, connection=behind)


@pytest.mark.parametrize("first", ["as the target", "as a jump host"])
def test_a_server_has_one_key_in_either_role(lab, site, first):
    bastion = site.machine.connection()
    routes = [bastion, lab.machine().connection(proxy=bastion)]
    recorded, new = routes if first == "as the target" else reversed(routes)
    old = site.command("true", connection=recorded)
    rekey(site.machine, lab)
    site.next_operation().diff(old, old.inputs)
    with site.machine.sshd.expecting_no_credentials():
        ANOTHER_KEY.is_raised_by(add_secret, site, connection=new)


def test_old_records_do_not_contradict_a_strict_ssh_config(lab, site):
    def strictly():
        config = site.machine.ssh_config()
        config.write_text("StrictHostKeyChecking yes\n" + config.read_text())
        return site.machine.connection(sshConfigPath=str(config))

    old = site.command("true", connection=strictly())
    rekey(site.machine, lab)
    connection = strictly()
    site.next_operation().diff(old, old.inputs)
    assert add_secret(site, connection=connection).outputs["hostKeys"] != old.outputs["hostKeys"]


@pytest.mark.parametrize("renewal", [{"machine": "vm-2"}, {"triggers": [2]}], ids=str)
def test_an_outdated_known_hosts_line_yields_to_records_and_to_a_new_machine(lab, site, renewal):
    machine = site.machine
    connection = machine.connection(sshConfigPath=str(machine.ssh_config()))
    inputs = site.inputs(connection=connection, machine="vm-1")
    old = site.plugin.create("SshReady", inputs)
    rekey(machine, lab)
    with pytest.raises(PluginError, match="ssh-keygen -f"):
        site.next_operation().create("SshReady", inputs)

    new = site.next_operation().update(old, changed(old, **renewal))
    site.plugin.engine.wait_for("differs from its entry", "WARNING")
    site.next_operation().diff(new, new.inputs)
    add_secret(site, connection=connection, machine=new.inputs["machine"])
    assert not site.plugin.engine.messages("WARNING")
