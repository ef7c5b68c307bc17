"""The built plugin against this system's OpenSSH server, on Linux, macOS or Windows.

It needs only Python, so it also runs without the lab: `python tests/portable/test_smoke.py`.
"""

import getpass
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
WINDOWS = sys.platform == "win32"
BUILT = REPOSITORY / "target/release" / f"pulumi-resource-ssh{'.exe' if WINDOWS else ''}"
PLUGIN = Path(os.environ.get("PULUMI_SSH_TEST_PLUGIN", BUILT)).absolute()
# As root, Debian's sshd needs a folder and a user of its own. It gets them in private mounts.
AS_ROOT = """mount -t tmpfs tmpfs /run
mkdir -m 755 /run/sshd
printf '%s\\n' 'root:*:0:0::/run:/bin/sh' 'sshd:*:100:65534::/run/sshd:/bin/false' >/run/passwd
mount --bind /run/passwd /etc/passwd
exec "$@"
"""


def openssh(name):
    folders = [REPOSITORY / ".tools/bin", "/usr/sbin", "/usr/bin"]
    if WINDOWS:
        folders = [Path(os.environ["SYSTEMROOT"], "System32/OpenSSH")]
    found = shutil.which(name, path=os.pathsep.join(map(str, folders)))
    assert found, f"{name} is not in {folders}"
    return found


def new_key(path):
    command = [openssh("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", path]
    subprocess.run(command, check=True, stdin=subprocess.DEVNULL)
    return " ".join(path.with_suffix(".pub").read_text().split()[:2])


class Smoke(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self.folder = Path(self.enterContext(scratch))
        self.host_key = new_key(self.folder / "host")
        self.other_key = new_key(self.folder / "user")
        with socket.create_server(("127.0.0.1", 0)) as unused:
            self.port = unused.getsockname()[1]

    def start_sshd(self):
        folder = self.folder.as_posix()
        lines = [
            f"ListenAddress 127.0.0.1:{self.port}",
            f'HostKey "{folder}/host"',
            f'AuthorizedKeysFile "{folder}/user.pub"',
            f'PidFile "{folder}/pid"',
            f'SetEnv "HOME={folder}"',
            "AuthenticationMethods publickey",
            "PermitUserRC no",
            "StrictModes no",
        ]
        config = self.folder / "sshd_config"
        config.write_text("\n".join(lines) + "\n")
        command = [openssh("sshd"), "-D", "-e", "-f", config]
        if sys.platform == "linux" and os.geteuid() == 0:
            command = ["unshare", "--mount", "sh", "-ec", AS_ROOT, "sh", *command]
        sshd = self.enterContext(subprocess.Popen(command, stdin=subprocess.DEVNULL))
        self.addCleanup(sshd.terminate)

    def probe(self, *options):
        home = dict.fromkeys(["HOME", "USERPROFILE"], str(self.folder))
        login = ["-F", "none", "-i", self.folder / "user", "-l", getpass.getuser()]
        done = subprocess.run(
            [PLUGIN, "probe", "--json", *login, *options, f"127.0.0.1:{self.port}"],
            env=os.environ | home | {"SSH_AUTH_SOCK": ""},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=120,
            check=False,
        )
        assert done.stdout, done
        return done.returncode, json.loads(done.stdout)

    def test_it_waits_logs_in_and_checks_the_host_key(self):
        code, report = self.probe()
        assert (code, "refused" in str(report)) == (3, True), report

        self.start_sshd()
        code, report = self.probe("--timeout-seconds", "60", "--command", "echo up")
        assert code == 0, report
        assert (report["hostKey"], report["stdout"].strip()) == (self.host_key, "up")

        code, report = self.probe("--host-key", self.other_key)
        assert code == 4, report

    def test_it_listens_until_its_input_ends(self):
        engine = f"127.0.0.1:{self.port}"
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        plugin = self.enterContext(subprocess.Popen([PLUGIN, engine], **pipes))
        self.addCleanup(plugin.kill)
        socket.create_connection(("127.0.0.1", int(plugin.stdout.readline()))).close()
        plugin.stdin.close()
        assert plugin.wait(timeout=60) == 0


if __name__ == "__main__":
    unittest.main()
