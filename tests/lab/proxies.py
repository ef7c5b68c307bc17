"""SOCKS5 and HTTP proxies. OpenSSH's own serves no passwords, so those are scripted."""

import base64
import ipaddress
import socket
import subprocess
from urllib.parse import quote

from . import processes
from .lab import Lab
from .listener import Listener, splice
from .machine import Machine, new_address
from .tools import tool
from .waiting import wait_until


class Proxy:
    """Connects only to loopback addresses, and to `names`, which nobody else knows."""

    scheme: str

    def __init__(self, lab: Lab, user: str = "", password: str = "") -> None:
        self.names: dict[str, str] = {}
        self.requests: list[tuple[str, int]] = []
        self.forbids = False
        self._credentials = (user, password) if user else None
        self._listener = Listener(new_address(), lab.port, self._serve)
        lab.callback(self._listener.close)

    def url(self, user: str = "", password: str = "") -> str:
        credentials = f"{quote(user, safe='')}:{quote(password, safe='')}@" if user else ""
        return f"{self.scheme}://{credentials}{self._listener.address}:{self._listener.port}"

    def close(self) -> None:
        self._listener.close()

    def _dial(self, host: str, port: int) -> socket.socket | None:
        self.requests.append((host, port))
        try:
            address = ipaddress.ip_address(self.names.get(host, host))
            return socket.create_connection((str(address), port)) if address.is_loopback else None
        except (OSError, ValueError):
            return None

    def _serve(self, client: socket.socket) -> None:
        raise NotImplementedError


class SocksProxy(Proxy):
    """RFC 1928, with the passwords of RFC 1929."""

    scheme = "socks5"

    def _serve(self, client: socket.socket) -> None:
        def counted() -> bytes:
            return _read(client, _read(client, 1)[0])

        _read(client, 1)
        method = 2 if self._credentials else 0
        if method not in counted():
            client.sendall(b"\x05\xff")
            return
        client.sendall(bytes([5, method]))
        if self._credentials:
            _read(client, 1)
            right = (counted().decode(), counted().decode()) == self._credentials
            client.sendall(bytes([1, not right]))
            if not right:
                return
        kind = _read(client, 4)[3]
        if kind == 3:
            host = counted().decode()
        else:
            host = str(ipaddress.ip_address(_read(client, 4 if kind == 1 else 16)))
        port = int.from_bytes(_read(client, 2))
        upstream = None if self.forbids else self._dial(host, port)
        is_unknown = kind == 3 and host not in self.names and not host[0].isdigit()
        status = 0 if upstream else 2 if self.forbids else 4 if is_unknown else 5
        client.sendall(bytes([5, status, 0, 1, 0, 0, 0, 0, 0, 0]))
        if upstream:
            splice(client, upstream)


class HttpProxy(Proxy):
    """CONNECT with Basic credentials. The server's first bytes share a packet with the 200."""

    scheme = "http"

    def _serve(self, client: socket.socket) -> None:
        head = b""
        while not head.endswith(b"\r\n\r\n"):
            head += _read(client, 1)
        host, _, port = head.split()[1].decode().rpartition(":")
        token = base64.b64encode(":".join(self._credentials or ()).encode())
        if self._credentials and b"Basic " + token + b"\r\n" not in head:
            client.sendall(b"HTTP/1.1 407 Proxy Authentication Required\r\n\r\n")
        elif self.forbids or not head.startswith(b"CONNECT "):
            client.sendall(b"HTTP/1.1 403 Forbidden\r\n\r\n")
        elif upstream := self._dial(host.strip("[]"), int(port)):
            client.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n" + upstream.recv(1024))
            splice(client, upstream)
        else:
            client.sendall(b"HTTP/1.1 503 Service Unavailable\r\n\r\n")


def openssh_socks(lab: Lab, machine: Machine) -> str:
    """Starts `ssh -D` through the machine, and returns its URL."""
    folder = lab.folder("socks")
    address, log = f"{new_address()}:{lab.port}", folder / "ssh.log"
    log.touch()
    options = ["-F", machine.ssh_config(), "-v", "-E", log, "-N", "-D", address]
    process = subprocess.Popen(
        [tool("ssh"), *options, machine.address],
        stdin=subprocess.DEVNULL,
        env={processes.MARK: str(folder)},
    )
    lab.callback(process.wait)
    lab.callback(process.kill)
    wait_until(lambda: "Entering interactive session" in log.read_text(), "ssh -D to listen")
    return f"socks5://{address}"


def _read(client: socket.socket, count: int) -> bytes:
    data = client.recv(count, socket.MSG_WAITALL) if count else b""
    if len(data) < count:
        raise ConnectionResetError
    return data
