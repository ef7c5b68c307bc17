"""Debian's own `cloud-init status`, which says `error` while it runs and can crash."""

import pytest
from lab import in_background
from lab.cloud_init import CloudInit
from lab.hints import Hint

UNTIL = {"until": {"cloudInit": True}}
ERROR = "('apt-configure', the mirror is down)"
STILL_RUNNING = Hint("set `until.cloudInit` to false to go on without it")
READ_THE_LOG = Hint("read /var/log/cloud-init-output.log")
ASK_AS_ROOT = Hint("sudo -n cloud-init status --wait")


@pytest.fixture
def cloud_init(machine):
    return CloudInit(machine)


@pytest.fixture
def deploy(lab, machine):
    machine.accounts.add("deploy", keys=[lab.key], docker=True)
    return machine.connection(user="deploy")


def test_a_docker_tunnel_waits_out_the_stages_after_an_error(lab, workstation, machine, cloud_init):
    machine.docker.start()
    cloud_init.run(ERROR)
    assert machine.ssh("cloud-init status").stdout == "status: error\n"
    plugin, inputs = lab.plugin(), {"connection": workstation.using(machine.connection())}
    creating = in_background(lambda: plugin.create("TunnelTarget", inputs))
    plugin.engine.wait_for("cloud-init is still running", "INFO")
    assert not creating.done()
    cloud_init.finish(ERROR)
    assert creating.result().outputs["dockerHost"]


def test_an_error_ends_the_wait_only_once_it_has_finished(builtin, machine, cloud_init):
    cloud_init.run(ERROR)
    STILL_RUNNING.is_in(builtin.failure(machine.connection(), **UNTIL))
    assert builtin.attempt(machine.connection(), until={"cloudInit": False})["ready"]
    cloud_init.finish(ERROR)
    message = builtin.failure(machine.connection(), timeoutSeconds=300, **UNTIL)
    assert "the mirror is down" in READ_THE_LOG.is_in(message)
    cloud_init.finish()
    assert builtin.attempt(machine.connection(), **UNTIL)["ready"]


def test_its_files_answer_for_a_user_for_whom_it_crashes(workstation, machine, cloud_init, deploy):
    cloud_init.run(mode=0o600)
    assert "Traceback" in machine.ssh("cloud-init status", "deploy").stderr
    STILL_RUNNING.is_in(workstation.failure(deploy, **UNTIL))
    cloud_init.finish(ERROR, mode=0o600)
    assert "the mirror is down" in READ_THE_LOG.is_in(workstation.failure(deploy, **UNTIL))
    cloud_init.finish(mode=0o600)
    assert workstation.attempt(deploy, **UNTIL)["ready"]


def test_a_user_who_cannot_find_out_is_told_so(lab, builtin, machine, cloud_init, deploy):
    cloud_init.finish(mode=0o600)
    machine.sandbox.path("/run/cloud-init").chmod(0o711)
    machine.sandbox.path("/run/cloud-init/result.json").chmod(0o600)
    message = ASK_AS_ROOT.is_in(builtin.failure(deploy, timeoutSeconds=300, **UNTIL))
    assert "timed out" not in message
    assert "Traceback" in message and "Permission denied: '/run/cloud-init/status.json'" in message

    machine.docker.start()
    plugin = lab.plugin()
    plugin.create("TunnelTarget", {"connection": deploy})
    ASK_AS_ROOT.is_in(plugin.engine.messages("WARNING"))

    machine.allow_sudo("deploy ALL=NOPASSWD: ALL")
    until = {"cloudInit": False, "command": "sudo -n cloud-init status --wait"}
    assert "status: done" in builtin.attempt(deploy, until=until)["stdout"]


@pytest.mark.usefixtures("cloud_init")
def test_an_image_that_never_starts_it(builtin, machine):
    Hint("if this image does not run cloud-init").is_in(
        builtin.failure(machine.connection(), **UNTIL)
    )
    assert builtin.attempt(machine.connection())["ready"]


def test_with_sudo_root_finds_out(lab, machine, cloud_init, deploy):
    cloud_init.finish(ERROR, mode=0o600)
    machine.sandbox.path("/run/cloud-init").chmod(0o700)
    machine.allow_sudo("deploy ALL=NOPASSWD: ALL")
    inputs = {"connection": deploy, "create": "true", "sudo": True} | UNTIL
    assert "the mirror is down" in READ_THE_LOG.is_raised_by(
        lab.plugin().create, "SshCommand", inputs
    )
