"""`SshDockerImage` between Debian's Docker and Docker 29 with either image store."""

import io
import sys
import tarfile

import pytest
from lab import PluginError
from lab.dockerd import DATA_ROOT, FLAVOURS
from lab.image_faults import build_a_large_one, copy_after_a_wrong_guess, set_disk_size
from lab.images import (
    LIBRARY,
    Shipping,
    docker_machine,
    images_on,
    output_of,
    remove_container,
    start_container,
    tar_of,
)
from lab.new_clients import build
from lab.relay import Relay

pytestmark = pytest.mark.peers

NEW = FLAVOURS[1:]


@pytest.mark.parametrize("there", FLAVOURS)
@pytest.mark.parametrize("here", FLAVOURS)
def test_each_pair(lab, laptop, new_client, here, there):
    shipping = Shipping(lab, laptop(here), docker_machine(lab, there))
    host, relay = shipping.host.docker, Relay(lab, shipping.host)
    assert ("io.containerd" in str(host.get("/info")["DriverStatus"])) == (there == "29-containerd")

    def make(version):
        # The containerd store keeps the layers that it builds compressed.
        return (
            build(lab, new_client(shipping.local.path), version)
            if here in NEW
            else shipping.build(version)
        )

    make("one")
    image = shipping.create(connection=relay.connection(), keep=0)
    assert output_of(host, image.outputs["imageId"]) == output_of(host, "app:dev") == "one"
    make("one")
    assert (shipping.refresh(image), shipping.changes(image)) == (image, [])

    container = start_container(host, "app:dev", "/bin/busybox", "sleep", "1000")
    make("two")
    assert shipping.changes(image) == ["image"]
    carried = relay.count_next()
    image = shipping.update(image)
    assert carried[0] < len(LIBRARY) / 100
    assert "using `docker save`" not in shipping.plugin.engine.messages("DEBUG")
    assert output_of(host, image.outputs["imageId"]) == output_of(host, "app:dev") == "two"

    remove_container(host, container)
    make("three")
    image = shipping.update(image)
    assert images_on(host) == ["app:dev"]
    second = shipping.create(name="second:1")
    assert second.outputs["imageId"] == image.outputs["imageId"]
    shipping.delete(image)
    assert output_of(host, "second:1") == "three"
    shipping.delete(second)
    assert images_on(host) == []


@pytest.mark.parametrize("there", NEW)
def test_a_wrong_guess_about_layers_is_put_right(lab, laptop, there):
    copy_after_a_wrong_guess(Shipping(lab, laptop("debian"), docker_machine(lab, there)))


def test_a_base_that_came_compressed_is_sent_again_in_the_other_form(lab, laptop, new_client):
    shipping = Shipping(lab, laptop("29-containerd"), docker_machine(lab, "29-containerd"))
    host, classic = shipping.host.docker, laptop("29-classic")
    build(lab, new_client(shipping.local.path), "one")
    image = shipping.create(keep=0)
    classic.post("/images/load", shipping.local.request("GET", "/images/app:dev/get")[1])

    image = Shipping(lab, classic, shipping.host).update(image)
    assert (images_on(host), output_of(host, "app:dev")) == (["app:dev"], "one")
    assert host.request("GET", "/images/app:dev/get")[0] == 200


@pytest.mark.parametrize("there", NEW)
def test_a_cut_link_and_a_full_disk_leave_the_name_on_the_old_image(lab, laptop, there):
    shipping = Shipping(lab, laptop("debian"), lab.machine())
    host, relay = shipping.host.docker, Relay(lab, shipping.host)
    set_disk_size(shipping.host, 400)
    host.flavour = there
    host.start()
    shipping.build("one")
    image = shipping.create(connection=relay.connection(), keep=0)
    build_a_large_one(shipping, "two")

    def fails_with(words):
        with pytest.raises(PluginError, match=words):
            shipping.update(image)
        assert images_on(host) == ["app:dev"]
        set_disk_size(shipping.host, 400)
        assert output_of(host, "app:dev") == "one"

    used = shipping.host.sandbox.run("df", "--output=used", "-m", DATA_ROOT).split()[1]
    relay.cut_next_after(7 * len(LIBRARY))
    fails_with("the connection was lost")
    # The first has room for the archive but not for its files, and the second has room for neither.
    for room in (36, 10):
        set_disk_size(shipping.host, int(used) + room)
        fails_with("no space left on device")
    shipping.update(image)
    assert (images_on(host), output_of(host, "app:dev")) == (["app:dev"], "two")


def architecture_on_a_mainframe(shipping):
    """Copies the image while the host says, in as many bytes, that it is an s390x."""
    script, docker = shipping.lab.root / "swap.py", shipping.host.docker
    swap = f"""data.replace(b'"Arch":"{docker.get("/version")["Arch"]}"', b'"Arch":"s390x"')"""
    loop = "import os, sys\nwhile data := os.read(0, 1 << 16):"
    script.write_text(f"{loop} sys.stdout.buffer.write({swap}); sys.stdout.flush()")
    shipping.host.install("mainframe", f'docker "$@" | {sys.executable} {script}')
    shipping.create(name="other:1", docker={"command": "mainframe"})
    return docker.get("/images/other:1/json")["Architecture"]


def test_the_hosts_platform_is_picked_from_several(lab, laptop, new_client):
    shipping = Shipping(lab, laptop("29-containerd"), docker_machine(lab))
    client, own = new_client(shipping.local.path), shipping.local.get("/version")["Arch"]
    build(lab, client, "foreign", "--platform=linux/s390x")
    with pytest.raises(PluginError, match=f"is for linux/s390x, but the host is linux/{own}"):
        shipping.create()

    build(lab, client, "both", f"--platform=linux/s390x,linux/{own}")
    shipping.create()
    assert output_of(shipping.host.docker, "app:dev") == "both"

    assert architecture_on_a_mainframe(shipping) == "s390x"


def test_an_image_that_was_pulled_for_another_platform_than_the_laptops(lab, laptop, new_client):
    """Its index lists both platforms, and only the other one's layers are there."""
    source, shipping = (
        laptop("29-containerd"),
        Shipping(lab, docker_machine(lab, "29-containerd", sshd=False).docker, docker_machine(lab)),
    )
    own = source.get("/version")["Arch"]
    build(lab, new_client(source.path), "pulled", f"--platform=linux/s390x,linux/{own}")
    manifests = source.get("/images/app:dev/json?manifests=1")["Manifests"]
    (absent,) = (
        each["ID"] for each in manifests if each["Descriptor"]["platform"]["architecture"] == own
    )
    with tarfile.open(fileobj=io.BytesIO(source.request("GET", "/images/app:dev/get")[1])) as tar:
        kept = [each for each in tar if each.isfile() and absent[7:] not in each.name]
        files = {each.name: tar.extractfile(each).read() for each in kept}
    shipping.local.post("/images/load", tar_of(files))
    assert shipping.local.get("/images/app:dev/json")["Architecture"] != own

    with pytest.raises(PluginError, match=f"is for linux/s390x, but the host is linux/{own}"):
        shipping.create()
    assert architecture_on_a_mainframe(shipping) == "s390x"
