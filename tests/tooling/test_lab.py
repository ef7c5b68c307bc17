"""The lab keeps its promises, shown with OpenSSH's own client and without the plugin."""

import subprocess
import sys
from pathlib import Path

from lab import processes, wait_until
from lab.tools import SEARCH_PATH

RUN_CONTAINER = "docker run --detach --name web --network none busybox sleep 1000"


def test_each_machine_has_its_own_daemon_and_keeps_it_when_it_moves(lab):
    first, second = lab.machine(docker=True), lab.machine(docker=True)
    started = first.ssh(RUN_CONTAINER)
    assert first.docker.containers() == {"web": started.stdout.strip()}, started.stderr
    assert second.ssh("docker ps --quiet").stdout == ""
    assert first.docker.daemon_id() != second.docker.daemon_id()

    old_address = first.address
    first.move()
    assert first.address != old_address
    assert first.ssh("docker ps --quiet --no-trunc").stdout == started.stdout
    assert (first.sshd.connections(), first.sshd.logins()) == (2, 2)


def test_sshd_docker_and_group_membership_can_come_late(lab):
    machine = lab.machine(sshd=False)
    machine.accounts.add("deploy", keys=[lab.key])
    assert "Connection refused" in machine.ssh("true").stderr
    machine.sshd.start()
    assert "not found" in machine.ssh("docker ps", user="deploy").stderr
    machine.docker.start()
    assert "permission denied" in machine.ssh("docker ps", user="deploy").stderr
    machine.accounts.join_docker_group("deploy")
    assert machine.ssh("docker ps", user="deploy").returncode == 0


def test_passwords_work_by_both_methods(lab):
    machine = lab.machine(sshd_config=["UsePAM yes", "KbdInteractiveAuthentication yes"])
    machine.accounts.add("admin", password="two words!")
    machine.install("askpass", "echo 'two words!'")
    for method in ("password", "keyboard-interactive"):
        options = ["-o", "BatchMode=no", "-o", f"PreferredAuthentications={method}"]
        said = subprocess.check_output(
            ["ssh", "-F", machine.ssh_config(), *options, f"admin@{machine.address}", "whoami"],
            env={
                "PATH": SEARCH_PATH,
                "SSH_ASKPASS": machine.folder / "bin/askpass",
                "SSH_ASKPASS_REQUIRE": "force",
            },
        )
        assert said == b"admin\n"
        assert f"Accepted {method}" in machine.sshd.log()


def test_a_killed_test_run_leaves_nothing():
    script = f"""
import time, lab
with lab.Lab() as it:
    it.machine(docker=True).ssh({RUN_CONTAINER!r}).check_returncode()
    print(it.root, flush=True)
    time.sleep(600)
"""
    command = [sys.executable, "-c", script]
    with subprocess.Popen(command, cwd=Path(__file__).parents[1], stdout=subprocess.PIPE) as run:
        try:
            root = Path(run.stdout.readline().decode().strip())
            started = processes.descendants(run.pid)
            assert ["sleep", "1000"] in map(processes.command_line, started)
            assert cgroups_of(root)
        finally:
            run.kill()

    wait_until(lambda: not any(map(processes.command_line, started)), "the processes to end")
    assert not root.exists()
    assert not cgroups_of(root)
    assert root.name not in Path("/proc/self/mountinfo").read_text()


def cgroups_of(root):
    cgroups = Path("/sys/fs/cgroup")
    return [*cgroups.glob(root.name), *cgroups.glob(f"*/{root.name}")]
