"""What a machine asks in a keyboard-interactive login."""

import subprocess
from pathlib import Path

from .machine import Machine
from .tools import tool

KEYBOARD_INTERACTIVE_ONLY = [
    "UsePAM yes",
    "KbdInteractiveAuthentication yes",
    "PasswordAuthentication no",
]
PASSWORD = "required pam_unix.so nodelay"
_FAILLOCK = "pam_faillock.so deny=5 even_deny_root nodelay dir=/run/lab"
# Locks an account after five wrong passwords, as ESXi does.
PASSWORD_WITH_LOCKOUT = [
    f"requisite {_FAILLOCK} preauth",
    "[success=1 default=bad] pam_unix.so nodelay",
    f"[default=die] {_FAILLOCK} authfail",
    f"sufficient {_FAILLOCK} authsucc",
]


class Pam:
    """The machine's own /etc/pam.d/sshd. A change holds from the next connection on."""

    def __init__(self, machine: Machine) -> None:
        self._folder = machine.folder
        self._answers = machine.folder / "pam-answers"

    def require(self, *steps: str) -> None:
        """Replaces the steps of a login, and forgets earlier answers."""
        lines = [f"auth {step}" for step in steps]
        lines += [f"account {PASSWORD}", f"password {PASSWORD}", "session required pam_permit.so"]
        (self._folder / "etc/pam.d/sshd").write_text("\n".join(lines) + "\n")
        self._answers.write_text("")

    def question(self, prompt: str) -> str:
        """A step that shows this prompt and accepts any answer."""
        module = self._folder / "pam_ask.so"
        if not module.exists():
            source = Path(__file__).with_name("pam_ask.c")
            subprocess.run([tool("cc"), "-shared", "-fPIC", "-o", module, source], check=True)
        return f"required {module} [{prompt}] {self._answers}"

    def answers(self) -> list[str]:
        """What clients have answered to `question` steps."""
        return self._answers.read_text().splitlines()
