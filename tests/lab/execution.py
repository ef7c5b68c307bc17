"""Runs of `pulumi-resource-ssh exec`, and a stack for them."""

import subprocess
from types import SimpleNamespace

from lab import processes, wait_until

from .application import new_stack
from .tools import plugin_binary, tool

DAEMON_ID = ["docker", "info", "--format", "{{.ID}}"]


class Exec:
    """One run in the project's folder, with a HOME and a TMPDIR of its own."""

    def __init__(self, lab, stack, *args, environment=None, terminal=None, launcher=()):
        self.folder, self._stack = lab.folder("exec"), stack
        fresh = dict.fromkeys(["HOME", "PULUMI_HOME", "TMPDIR", processes.MARK], str(self.folder))
        variables = stack.environment | fresh | (environment or {})
        session = [tool("setsid"), "--ctty"] if terminal else [tool("setsid")]
        self.process = subprocess.Popen(
            [*session, *launcher, plugin_binary(), "exec", *args],
            cwd=stack.project,
            env={name: value for name, value in variables.items() if value is not None},
            text=True,
            **dict.fromkeys(["stdin", "stdout", "stderr"], terminal or subprocess.PIPE),
        )

    def line(self):
        return self.process.stdout.readline().strip()

    def finish(self, status=0, stdin=None):
        """Waits for the end, and asserts the status and that nothing is left."""
        self.stdout, self.stderr = self.process.communicate(stdin, timeout=200)
        assert self.process.returncode == status, (self.stdout, self.stderr)
        wait_until(lambda: not processes.marked(self.folder), "its processes to end", timeout=10)
        assert [each for each in self._stack.sockets() if each.parent.exists()] == []
        assert [each for each in self.folder.rglob("*") if each.is_socket()] == []
        return self


def new_site(lab):
    """Three tunnels: `docker` to the application, `spare` to another daemon, and `greeter`."""
    cloud, spare = lab.cloud(), lab.machine(docker=True)
    others = {
        "spare": {"connection": spare.connection(client="openssh", sshConfigPath="none")},
        "greeter": {"connection": spare.connection(), "stdio": {"command": "echo old; cat"}},
    }
    stack = new_stack(lab, cloud, passphrase=True, otherTunnels=others)
    stack.run("up", "--skip-preview")
    return SimpleNamespace(
        stack=stack,
        daemons={"docker": cloud.vm().docker, "spare": spare.docker},
        exec=lambda *args, **options: Exec(lab, stack, *args, **options),
    )
