"""The plugin's journal on a machine."""

from pathlib import Path

from .machine import Machine
from .waiting import wait_until


def journal(machine: Machine, user: str = "root") -> Path:
    """Its usual place."""
    if user == "root":
        return machine.sandbox.path("/var/lib/pulumi-ssh")
    return machine.accounts.home(user) / ".local/state/pulumi-ssh"


def leftovers(machine: Machine) -> list[Path]:
    """Every journal with what is in it, and the folders that were made for one."""
    tops = [
        *machine.sandbox.path("/var/lib").glob("pulumi-ssh"),
        *machine.sandbox.path("/var/tmp").glob("pulumi-ssh*"),
        *(machine.folder / "home").glob("*/.local"),
        *(machine.folder / "home").glob("*/.pulumi-ssh*"),
    ]
    return [path for top in tops for path in (top, *top.rglob("*"))]


def shells(machine: Machine) -> set[str]:
    """The process ids of the plugin's shells."""
    lines = machine.sandbox.run("ps", "-eww", "-o", "pid,args").splitlines()
    return {line.split()[0] for line in lines if "sh -s" in line}


def settle(machine: Machine) -> None:
    """Waits until the plugin's shells, and the commands that they started, have ended."""
    wait_until(lambda: not shells(machine), "our shells to end")
