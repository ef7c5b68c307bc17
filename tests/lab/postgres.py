"""A machine's PostgreSQL server."""

import os
import subprocess
from pathlib import Path

from .lab import unused_port
from .machine import Machine
from .tools import tool

READY = "ready to accept connections"
PASSWORD = "lab password"
USER_ID = 60997
HOME = "/run/lab/postgres"
# It refuses to run as root, and an ordinary user may be unable to enter the checkout.
AS_ITS_USER = [
    "setpriv",
    f"--reuid={USER_ID}",
    "--securebits=+no_setuid_fixup",
    "--inh-caps=+dac_override",
    "--ambient-caps=+dac_override",
]


class Postgres:
    """Listens on the machine's address, and on a socket that only the machine can see."""

    def __init__(
        self, machine: Machine, port: int | None = None, tls: tuple[Path, Path] | None = None
    ) -> None:
        self.address = machine.address
        self.port = port or unused_port()
        self.socket = f"{HOME}/.s.PGSQL.{self.port}"
        self._folder = machine.folder
        sandbox = machine.sandbox
        with (machine.folder / "etc/passwd").open("a") as passwd:
            passwd.write(f"postgres:x:{USER_ID}:{USER_ID}::{HOME}:/bin/false\n")
        sandbox.path(HOME).mkdir()
        os.chown(sandbox.path(HOME), USER_ID, USER_ID)
        sandbox.path(f"{HOME}/password").write_text(PASSWORD)
        data = f"--pgdata={HOME}/data"
        options = ["--no-sync", "--no-locale", "--auth=scram-sha-256", f"--pwfile={HOME}/password"]
        sandbox.run(*AS_ITS_USER, tool("initdb"), data, *options)
        settings = {
            "listen_addresses": self.address,
            "port": self.port,
            "unix_socket_directories": HOME,
            # The default leaves files in this computer's /dev/shm.
            "dynamic_shared_memory_type": "sysv",
            "jit": "off",
        }
        if tls:
            settings |= {"ssl": "on", "ssl_cert_file": tls[0], "ssl_key_file": tls[1]}
        with sandbox.path(f"{HOME}/data/postgresql.conf").open("a") as config:
            config.writelines(f"{name} = '{value}'\n" for name, value in settings.items())
        command = [*AS_ITS_USER, tool("postgres"), "-D", f"{HOME}/data"]
        sandbox.start(*command, log=machine.folder / "postgres.log").wait_for_log(READY, 1)

    def psql(self, address: tuple[str, int], *commands: str, stdin: str = "") -> str:
        """Runs the real client against an address that leads here, and returns the bare rows."""
        host, port = address
        arguments = ["--no-psqlrc", "--quiet", "--tuples-only", "--no-align", "--no-password"]
        arguments += [f"--host={host}", f"--port={port}", "--username=postgres"]
        arguments += ["--set=ON_ERROR_STOP=1", *(f"--command={each}" for each in commands)]
        done = subprocess.run(
            [tool("psql"), *arguments],
            env={"HOME": str(self._folder), "PGPASSWORD": PASSWORD},
            input=stdin,
            capture_output=True,
            text=True,
            timeout=120,
            check=False,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout
