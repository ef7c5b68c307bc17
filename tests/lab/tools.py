"""Where the programs under test, and the programs that test them, are."""

import os
import shutil
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
BIN = REPOSITORY / ".tools/bin"
HOST_PACKAGES = REPOSITORY / ".tools/host"
GUEST = REPOSITORY / ".tools/guest"
VM = REPOSITORY / ".tools/vm"
BUSYBOXES = REPOSITORY / ".tools/busybox"
CONDA = REPOSITORY / ".tools/conda"
NEW_OPENSSH = CONDA / "openssh/bin"
NODE_MODULES = REPOSITORY / ".tools/node/node_modules"
NODE_SNAPSHOT = REPOSITORY / ".tools/node/start.blob"
PLUGIN = Path(
    os.environ.get("PULUMI_SSH_TEST_PLUGIN", REPOSITORY / "target/release/pulumi-resource-ssh")
).absolute()
# What running an example leaves in its folder.
INSTALLED = {"node_modules", "sdks", "target", "venv"}
SEARCH_PATH = f"{BIN}:/usr/sbin:/usr/bin:/sbin:/bin"


class LabError(Exception):
    """The lab itself cannot run here. It says nothing about the plugin."""


def tool(name: str) -> Path:
    """The path of a program from `make tools`, or of a basic system program."""
    found = shutil.which(name, path=SEARCH_PATH)
    if found is None:
        raise LabError(f"{name} is missing: run `make tools`")
    return Path(found)


def peer(package: str, name: str) -> Path:
    """The path of a program from `make peer-tools`."""
    is_built_here = package.startswith("docker-29")
    found = (BIN.parent / package if is_built_here else CONDA / package / "bin") / name
    if not found.exists():
        raise LabError(f"{found} is missing: run `make peer-tools`")
    return found


def plugin_binary() -> Path:
    """The path of the plugin under test."""
    if not PLUGIN.exists():
        raise LabError(f"{PLUGIN} is missing: run `make build`, or set PULUMI_SSH_TEST_PLUGIN")
    return PLUGIN
