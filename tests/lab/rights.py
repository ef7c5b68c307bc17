"""A file's owner, mode, ACL and extended attributes, and who can really read it."""

import os
import struct
import subprocess
from pathlib import Path

from .site import mode
from .tools import tool

ACL, DEFAULT_ACL = "system.posix_acl_access", "system.posix_acl_default"
# A user and a group that have no account.
STRANGER, WEB = 4242, 4711
Rights = tuple[int, int, int, dict[str, bytes]]


def rights(path: Path) -> Rights:
    attributes = {name: os.getxattr(path, name) for name in os.listxattr(path)}
    return path.stat().st_uid, path.stat().st_gid, mode(path), attributes


def acl(*, user: int, bits: int, group: int = 0, others: int = 0, owner: int = 6) -> bytes:
    """An ACL as Linux stores it, which gives `bits` to one further user."""
    entries = [(1, owner, -1), (2, bits, user), (4, group, -1), (16, bits | group, -1)]
    packed = [struct.pack("<HHi", *entry) for entry in [*entries, (32, others, -1)]]
    return struct.pack("<I", 2) + b"".join(packed)


def put(path: Path, file_mode: int, uid: int = 0, gid: int = 0, text: str = "old") -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    os.chown(path, uid, gid)
    path.chmod(file_mode)
    return path


def readable(top: Path, uid: int, gid: int) -> set[str]:
    """The files below `top` that this user can open."""
    names = [str(each.relative_to(top)) for each in top.rglob("*") if each.is_file()]
    script = 'for name; do (: <"$name") 2>/dev/null && echo "$name"; done; :'
    command = [tool("sh"), "-c", script, "sh", *names]
    as_user = {"user": uid, "group": gid, "extra_groups": []}
    return set(subprocess.check_output(command, cwd=top, text=True, **as_user).splitlines())
