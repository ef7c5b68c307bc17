"""The procedures that the manual gives."""

import subprocess

from lab.tools import NODE_MODULES, REPOSITORY, tool


def test_the_stack_transformation_moves_everything_to_a_new_vm(lab, cloud):
    stack = lab.stack("tests/examples/follow-server", cloud)
    recipe = REPOSITORY / "examples/recipes/follow-server.ts"
    tsc = [tool("node"), NODE_MODULES / "typescript/bin/tsc", "--noCheck", "--noResolve"]
    options = ["--target", "es2022", "--module", "commonjs", "--outDir", stack.project]
    subprocess.run([*tsc, *options, recipe], cwd=stack.folder, check=True)
    vm = {"publicKey": lab.key.public, "image": 1}
    stack.settings = {"vm": vm, "privateKey": lab.key.private}
    stack.run("up", "--skip-preview")
    old = cloud.vm()

    vm["image"] = 2
    stack.run("up")
    new = cloud.vm()
    assert new is not old
    assert (set(new.docker.containers()), new.docker.volumes()) == ({"web"}, {"data"})


def test_moving_from_dockers_own_ssh_transport_keeps_the_containers(lab, stack):
    machine = lab.machine(docker=True)
    stack.settings["machine"] = {"address": machine.address, "port": machine.port}
    stack.settings["sshConfig"] = str(machine.ssh_config())
    stack.run("up", "--skip-preview")
    containers = machine.docker.containers()
    assert set(containers) == {"web"}

    del stack.settings["sshConfig"]
    up = stack.run("up")
    assert up.changes("docker:") == set()
    assert up.changes("pulumi:providers:docker") == {("update", "server")}
    assert machine.docker.containers() == containers
