"""TLS certificates, and a machine's HTTPS server."""

import subprocess
from pathlib import Path

from .lab import unused_port
from .machine import Machine
from .tools import tool

PAGE = "hello from the far side"


def certificate_for(folder: Path, name: str) -> tuple[Path, Path]:
    """A certificate that is its own authority, and its key."""
    certificate, key = folder / f"{name}.crt", folder / f"{name}.key"
    command = [tool("openssl"), "req", "-x509", "-nodes", "-newkey", "rsa:2048"]
    command += ["-subj", f"/CN={name}", "-keyout", key]
    command += ["-addext", f"subjectAltName=DNS:{name}", "-out", certificate]
    subprocess.run(command, capture_output=True, check=True)
    return certificate, key


class Https:
    """Listens on the machine's address, with a certificate for `name`."""

    def __init__(self, machine: Machine, name: str) -> None:
        self.port = unused_port()
        self.certificate, key = certificate_for(machine.folder, name)
        reply = rf"HTTP/1.0 200 OK\r\nContent-Length: {len(PAGE)}\r\n\r\n{PAGE}"
        machine.install(
            "page", f"while read -r line && [ ${{#line}} -gt 1 ]; do :; done; printf '{reply}'"
        )
        listener = f"OPENSSL-LISTEN:{self.port},bind={machine.address},fork,verify=0"
        ends = [f"{listener},cert={self.certificate},key={key}", f"EXEC:{machine.folder}/bin/page"]
        log = machine.folder / "https.log"
        machine.sandbox.start(tool("socat"), "-d", "-d", *ends, log=log).wait_for_log(
            "listening on", 1
        )
