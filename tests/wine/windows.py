"""The Windows programs under Wine, which `make test-wine` prepares."""

import json
import shlex
import shutil
import subprocess

from lab import processes
from lab.tools import REPOSITORY, SEARCH_PATH, tool

FOLDER = REPOSITORY / ".tools/wine"
PROFILE = FOLDER / "prefix/drive_c/users/tester"


def windows_path(path):
    """Wine shows this computer's files as drive Z."""
    return "Z:" + str(path).replace("/", "\\")


def save_as_notepad_does(path, text, encoding="utf-8-sig"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding=encoding, newline="\r\n")
    return path


def http_request(line, body):
    head = f"{line} HTTP/1.0\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
    return f"{head}\r\n\r\n".encode() + body


class Windows:
    """Runs programs for one lab, whose janitor then ends them."""

    def __init__(self, lab):
        self._lab = lab
        self.folder = lab.folder("windows")
        self._environment = {
            "PATH": SEARCH_PATH,
            "HOME": str(self.folder),
            processes.MARK: str(self.folder),
        }
        self.ssh_folder = PROFILE / ".ssh"
        shutil.rmtree(self.ssh_folder, ignore_errors=True)
        self.launcher = self.folder / "pulumi-resource-ssh"
        words = shlex.join([str(tool("wine")), str(FOLDER / "pulumi-resource-ssh.exe")])
        self.launcher.write_text(f'#!/bin/sh\nexec {words} "$@"\n')
        self.launcher.chmod(0o755)

    def probe(self, *arguments):
        """Returns the exit code and the JSON report."""
        done = subprocess.run(
            [self.launcher, "probe", "--json", *arguments],
            env=self._environment,
            cwd=self.folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=120,
            check=False,
        )
        assert done.stdout, done
        return done.returncode, json.loads(done.stdout)

    def pipes(self, *arguments):
        """Starts pipes/main.go."""
        process = subprocess.Popen(
            [tool("wine"), FOLDER / "pipes.exe", *arguments],
            env=self._environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self._lab.enter_context(process)
        self._lab.callback(process.kill)
        return process

    def request(self, tunnel, line, body=b""):
        """One HTTP exchange on the tunnel's pipe. Returns the status and the body."""
        client = self.pipes("dial", tunnel.local_address[0])
        reply, _ = client.communicate(http_request(line, body), timeout=120)
        assert client.returncode == 0
        head, _, body = reply.partition(b"\r\n\r\n")
        return int(head.split()[1]), body
