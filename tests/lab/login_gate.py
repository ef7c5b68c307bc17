"""Stops a login at the moment when the server has the credential and has not answered yet."""

import socket
from collections.abc import Callable

from .lab import Lab
from .listener import Listener
from .machine import Machine, new_address


class LoginGate:
    """Calls `action` in the middle of each login, which waits for it. sshd needs `UsePAM yes`.

    It sees every password, right or wrong. With `keys`, it sees every accepted key instead.
    """

    def __init__(self, lab: Lab, machine: Machine, *, keys: bool = False) -> None:
        self.action: Callable[[], object] = lambda: None
        self._listener = Listener(new_address(), 0, self._serve)
        lab.callback(self._listener.close)
        call = f"{machine.folder}/bin/nc {self._listener.address} {self._listener.port}"
        steps = [f"{kind} required pam_unix.so nodelay" for kind in ("auth", "account")]
        steps += [f"{'account' if keys else 'auth'} optional pam_exec.so quiet {call}"]
        steps += ["session required pam_permit.so"]
        (machine.folder / "etc/pam.d/sshd").write_text("\n".join(steps) + "\n")

    def arrivals(self) -> int:
        """How many logins have come this far."""
        return self._listener.connections

    def _serve(self, _caller: socket.socket) -> None:
        self.action()
