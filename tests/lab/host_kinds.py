"""The kinds of host that users have: their tools, SSH server, login shell and way to root."""

import functools
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

from .machine import Machine
from .tools import BUSYBOXES, tool


class Kind(NamedTuple):
    tools: str
    server: str = "sshd"
    login_shell: str = "/bin/sh"
    # What `sh` is, where the tools do not bring one.
    sh: str = "/usr/bin/dash"
    sudo: str = "sudo"


USUAL_KINDS = {
    "gnu-sh": Kind("gnu"),
    "gnu-bash": Kind("gnu", login_shell="/bin/bash", sh="/usr/bin/bash"),
    "fish": Kind("gnu", login_shell="/usr/bin/fish"),
    "tcsh": Kind("gnu", login_shell="/usr/bin/tcsh"),
    "busybox-dropbear": Kind("busybox", "dropbear"),
}
OTHER_KINDS = {
    "uutils-sudo-rs": Kind("uutils", sudo="sudo-rs"),
    "ksh93-doas": Kind("gnu", login_shell="/usr/bin/ksh93", sh="/usr/bin/ksh93", sudo="doas"),
    "openwrt": Kind("openwrt", "dropbear"),
    "esxi": Kind("esxi"),
}
KINDS = USUAL_KINDS | OTHER_KINDS
COREUTILS = """cat chmod chown cksum cp date dd df head id ls mkdir mv readlink rm rmdir sha256sum
    sleep stat sync tail tee wc"""
OTHER_GNU_TOOLS = "find gzip setsid tar xargs"
# The plugin's scripts get only the host's own programs. A command that a test has typed gets more.
LOGIN_SHELL = """case $2 in "exec sh -c "*) ;; *) PATH={folder}/full:$PATH ;; esac
exec {folder}/login/ash "$@"
"""


def equip(machine: Machine, kind: Kind) -> str:
    """Puts the tools on the machine's PATH, and returns the login shell."""
    machine.sudo = kind.sudo
    if kind.login_shell.startswith("/usr") or kind.tools == "uutils":
        machine.add_packages()
    if kind.tools in {"openwrt", "esxi"}:
        return _reduce_to_busybox(machine, BUSYBOXES / kind.tools / "busybox")
    if kind.tools != "busybox":
        programs = {name: tool(name) for name in f"{COREUTILS} {OTHER_GNU_TOOLS}".split()}
        if kind.tools == "uutils":
            programs |= dict.fromkeys(COREUTILS.split(), Path("/usr/bin/coreutils"))
        for name, program in (programs | {"sh": Path(kind.sh)}).items():
            (machine.folder / "bin" / name).unlink(missing_ok=True)
            (machine.folder / "bin" / name).symlink_to(program)
    return kind.login_shell


@functools.cache
def _applets(busybox: Path) -> list[str]:
    return subprocess.check_output([busybox, "--list"], text=True).split()


def _reduce_to_busybox(machine: Machine, busybox: Path) -> str:
    folder = machine.folder
    shutil.copytree(folder / "bin", folder / "full", symlinks=True)
    for each in (folder / "bin").iterdir():
        each.unlink()
    # Ordinary users may be unable to enter the checkout.
    (folder / "busybox").touch()
    machine.sandbox.run("mount", "--bind", busybox, folder / "busybox")
    for name in _applets(busybox):
        (folder / "bin" / name).symlink_to(folder / "busybox")
        # The tests pause for less than a second.
        if name != "sleep":
            (folder / "full" / name).unlink(missing_ok=True)
    machine.install("login-shell", LOGIN_SHELL.format(folder=folder))
    (folder / "login").mkdir()
    (folder / "login/ash").symlink_to(folder / "busybox")
    shell = (folder / "bin/login-shell").rename(folder / "login/sh")
    machine.write("/etc/shells", str(shell))
    return str(shell)
