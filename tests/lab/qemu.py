"""A guest with a kernel of its own, under qemu's software emulation. A boot takes over a minute."""

import os
import signal
import subprocess
from pathlib import Path

from . import processes
from .guest import Guest
from .tools import GUEST, SEARCH_PATH, VM, LabError, tool

DATA = "/srv/data"
MAKE_ROOT = (
    """mount -t overlay -o "lowerdir=$1" overlay "$2" && mke2fs -q -t ext4 -d "$2" "$3" 3G"""
)
NETWORK = "[Match]\nType=ether\n[Network]\nAddress=10.0.2.15/24\nIPv6AcceptRA=no"


class QemuGuest(Guest):
    """It has a second, small disk at `DATA`."""

    _qemu: subprocess.Popen[bytes] | None = None

    def power_on_again(self) -> None:
        disks = []
        for name in ("root", "data"):
            disks += ["-drive", f"file={self.folder}/{name}.img,format=raw,if=none,id={name}"]
        # Two disks of one kind would get their names in either order.
        disks += ["-device", "nvme,serial=lab,drive=root", "-device", "virtio-blk-pci,drive=data"]
        forward = f"hostfwd=tcp:{self.address}:{self.port}-:22"
        options = "root=/dev/nvme0n1 rootwait rw console=ttyS0 quiet mitigations=off"
        command = [VM / "qemu", "-nodefaults", "-display", "none", "-accel", "tcg", "-m", "2048"]
        command += ["-kernel", VM / "vmlinuz", "-append", options, "-serial", "stdio", *disks]
        command += ["-netdev", f"user,id=wire,restrict=on,{forward}"]
        command += ["-device", "virtio-net-pci,netdev=wire,romfile="]
        with (self.folder / "console.log").open("a") as log:
            self._qemu = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env={"PATH": SEARCH_PATH, processes.MARK: str(self.folder)},
            )

    def copy_data_disk(self, copy: Path) -> None:
        """Saves the disk as a power cut at this instant would leave it. The guest goes on."""
        assert self._qemu
        self._qemu.send_signal(signal.SIGSTOP)
        os.waitpid(self._qemu.pid, os.WUNTRACED)
        subprocess.run([tool("cp"), "--sparse=always", self.folder / "data.img", copy], check=True)
        self._qemu.send_signal(signal.SIGCONT)

    def destroy(self) -> None:
        if self._qemu:
            self._qemu.kill()
            self._qemu.wait()

    def _start(self) -> None:
        if not VM.exists():
            raise LabError(f"{VM} is missing: run `make vm-tools`")
        self.write("/etc/systemd/network/wire.network", NETWORK)
        self.write("/etc/fstab", f"/dev/vda {DATA} ext4 defaults 0 0")
        (merged := self.folder / "merged").mkdir()
        layers = f"{self.disk}:{VM}/modules:{GUEST}/root"
        making = ["sh", "-c", MAKE_ROOT, "sh", layers, merged, self.folder / "root.img"]
        environment = {"PATH": SEARCH_PATH}
        subprocess.run([tool("unshare"), "--mount", *making], env=environment, check=True)
        making = [tool("mke2fs"), "-q", "-t", "ext4", "-b", "4096", self.folder / "data.img", "64M"]
        subprocess.run(making, check=True)
        self.power_on_again()


def recover(image: Path) -> Path:
    """Replays the disk's journal, as mounting does, and returns a folder with its files."""
    replaying = [tool("e2fsck"), "-y", "-E", "journal_only", image]
    assert subprocess.run(replaying, capture_output=True, check=False).returncode in {0, 1}
    (files := image.with_suffix(".files")).mkdir()
    dumping = [tool("debugfs"), "-R", f"rdump / {files}", image]
    subprocess.run(dumping, capture_output=True, check=True)
    image.unlink()
    return files
