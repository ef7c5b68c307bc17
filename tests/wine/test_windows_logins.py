"""Logging in from the Windows build."""

import pytest
from lab import PluginError, in_background
from lab.agent import Agent
from lab.lab import unused_port
from lab.tools import tool
from windows import FOLDER, save_as_notepad_does, windows_path

pytestmark = pytest.mark.wine


def address(machine):
    return f"{machine.address}:{machine.port}"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_probe_reads_windows_paths_and_crlf_files(windows, machine, encoding):
    def save(name, text):
        path = windows.folder / "Zoë's files" / name
        return windows_path(save_as_notepad_does(path, text, encoding))

    key = save("id key", machine.key.private)
    known_hosts = save("hosts", f"{machine.sshd.known_hosts_name} {machine.host_key.public}\n")
    lines = [
        "Host web",
        f"HostName {machine.address}",
        f"Port {machine.port}",
        f'IdentityFile "{key}"',
        f'UserKnownHostsFile "{known_hosts}"',
        "StrictHostKeyChecking yes",
    ]
    config = save("config", "\n".join(lines) + "\n")
    code, report = windows.probe("-F", config, "--command", "whoami", "web")
    assert code == 0, report
    assert (report["hostKey"], report["stdout"].strip()) == (machine.host_key.public, "root")


@pytest.mark.parametrize(
    ("name", "options"),
    [("id_ed25519", []), ("vm", ["-i", r"~\.ssh\vm"]), ("vm", ["-i", "~/.ssh/vm"])],
)
def test_home_is_the_user_profile(windows, machine, name, options):
    save_as_notepad_does(windows.ssh_folder / name, machine.key.private)
    code, report = windows.probe(*options, address(machine))
    assert (code, report["ready"]) == (0, True), report


def test_the_openssh_agents_pipe_is_found(lab, windows, machine):
    agent, port = Agent(lab.folder("agent"), machine.key), unused_port()
    lab.callback(agent.stop)
    ends = [f"TCP-LISTEN:{port},bind=127.0.0.1,fork", f"UNIX-CONNECT:{agent.socket}"]
    log = machine.folder / "agent-bridge.log"
    machine.sandbox.start(tool("socat"), "-d", "-d", *ends, log=log).wait_for_log("listening on", 1)
    bridge = windows.pipes("serve", r"\\.\pipe\openssh-ssh-agent", f"127.0.0.1:{port}")
    assert bridge.stdout.readline() == b"listening\n"
    code, report = windows.probe(address(machine))
    assert (code, report["ready"]) == (0, True), report


def test_a_failed_login_names_both_agents(windows, machine):
    code, report = windows.probe(address(machine))
    assert code == 5
    assert "openssh-ssh-agent" in str(report)
    assert "Pageant" in str(report)


def test_proxy_command_runs_in_cmd(windows, machine):
    command = f'"{windows_path(FOLDER / "pipes.exe")}" proxy %h:%p'
    key = windows_path(machine.key.path)
    code, report = windows.probe("-i", key, "--proxy-command", command, address(machine))
    assert (code, report.get("hostKey")) == (0, machine.host_key.public), report


def test_wait_for_ssh_outwaits_a_late_host(lab, plugin):
    machine = lab.machine(sshd=False)
    until = {"command": "echo up"}
    waiting = in_background(lambda: plugin.wait_for_ssh(machine.connection(), until=until))
    plugin.engine.wait_for("refused")
    machine.sshd.start()
    result = waiting.result()
    assert (result["hostKey"], result["stdout"].strip()) == (machine.host_key.public, "up")
    assert result["attempts"] > 1


def test_the_openssh_client_is_turned_down(plugin, machine):
    with pytest.raises(PluginError, match=r"client.*Windows"):
        plugin.wait_for_ssh(machine.connection(client="openssh"))
