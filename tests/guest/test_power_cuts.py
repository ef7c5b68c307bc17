"""Files after a power cut. What the guest has handed to its disk survives."""

import random
import time

import pytest
from lab import in_background
from lab.qemu import DATA, QemuGuest, recover
from lab.site import read_tree, write_tree

pytestmark = [pytest.mark.vm, pytest.mark.timeout(1500)]

# ext4 then writes its journal every second, and so names reach the disk long before content.
EAGER_JOURNAL = f"mount -o remount,commit=1,noauto_da_alloc {DATA}"


def release(rng, names):
    return {name: rng.randbytes(rng.randrange(1, 20_000)).hex() for name in names}


def without_drafts(tree):
    return {name: entry for name, entry in tree.items() if ".pulumi-ssh-" not in name and entry}


class Cuts:
    def __init__(self, lab, guest):
        self.lab, self.guest = lab, guest

    def save(self):
        self.guest.copy_data_disk(image := self.lab.folder("cut") / "data.img")
        return image

    def now(self):
        return read_tree(recover(self.save()) / "app")

    def during(self, work):
        """The result of the work, and what the disk held every few moments meanwhile."""
        running, images = in_background(work), []
        while not running.done():
            images.append(self.save())
            time.sleep(0.05)
        return running.result(), [read_tree(recover(image) / "app") for image in images]


def test_each_file_is_old_or_new_and_after_success_new(lab):
    guest, rng, source = lab.guest(QemuGuest).boot(), random.Random(27), lab.folder("source")
    cuts, plugin = Cuts(lab, guest), lab.plugin()
    guest.run(EAGER_JOURNAL)
    names = [f"part-{number % 5}/file-{number}" for number in range(101)]
    inputs = guest.inputs(sudo=True, source=str(source), path=f"{DATA}/app")
    write_tree(source, release(rng, names))
    folder = plugin.create("SshDirectory", inputs)
    assert cuts.now() == read_tree(source)

    # Many files, a few, and one each take another way to the disk.
    for changed in (names, ["new/a", "new/b", *names[:3]], names[:1]):
        old = read_tree(source)
        (source / names.pop()).unlink()
        new = read_tree(write_tree(source, release(rng, changed)))
        folder, trees = cuts.during(lambda folder=folder: plugin.update(folder, inputs))
        assert cuts.now() == new
        assert len(trees) >= 3
        for tree in map(without_drafts, trees):
            assert tree.items() <= {*old.items(), *new.items()}
            assert tree.keys() >= old.keys() & new.keys()

    # A real cut, after which the journal on the other disk is whole too.
    write_tree(source, release(rng, ["last", *names[:20]]))
    folder = plugin.update(folder, inputs)
    guest.destroy()
    guest.power_on_again()
    guest.wait_for("true")
    plugin = lab.plugin()
    assert plugin.read(folder) == folder
    assert "outline=" in guest.run("cat /var/lib/pulumi-ssh/v1/claim.files.*")
    plugin.delete(folder)
    assert read_tree(recover(cuts.save())) == {"lost+found": None}
