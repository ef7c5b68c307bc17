"""What an image copy reads from the local daemon, and what it keeps in TMPDIR meanwhile."""

import re
import shlex
import sys
from pathlib import Path

import pytest
from lab import in_background
from lab.dockerd import busybox_tar
from lab.hints import Hint
from lab.image_faults import build_a_large_one
from lab.images import (
    KIND,
    LIBRARY,
    Shipping,
    app_layers,
    docker_machine,
    images_on,
    load_image,
    output_of,
    tar_of,
)
from lab.relay import Hold, Relay
from lab.tools import SEARCH_PATH

# Stands in for `docker system dial-stdio`. It notes each request, can hide /grpc, and ends
# after a number of bytes.
NOTING_RELAY = """
import os, socket, sys, threading
daemon = socket.socket(socket.AF_UNIX)
daemon.connect(sys.argv[1])
def upstream():
    while data := os.read(0, 1 << 16):
        with open(sys.argv[2], "ab") as log:
            log.write(data)
        daemon.sendall(data.replace(b"POST /grpc", b"POST " + sys.argv[3].encode()))
    daemon.shutdown(socket.SHUT_WR)
threading.Thread(target=upstream, daemon=True).start()
left = int(sys.argv[4])
while left > 0 and (data := daemon.recv(1 << 16)):
    left -= len(data)
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()
os._exit(0)
"""


def relay_the_local_daemon(shipping, endpoint="/grpc", limit=10**9):
    """Returns the file with the requests."""
    folder = shipping.lab.folder("bin")
    arguments = [shipping.local.path, f"{folder}/log", endpoint, str(limit)]
    command = shlex.join([sys.executable, "-c", NOTING_RELAY, *arguments])
    (folder / "docker").write_text(f"#!/bin/sh\nexec {command}\n")
    (folder / "docker").chmod(0o755)
    shipping.environment = {"PATH": f"{folder}:{SEARCH_PATH}", "DOCKER_HOST": ""}
    return folder / "log"


@pytest.mark.peers
@pytest.mark.parametrize("endpoint", ["/grpc", "/gone"])
def test_the_containerd_store_is_read_by_layer_or_else_by_save(lab, laptop, endpoint):
    shipping = Shipping(lab, laptop("29-containerd"), docker_machine(lab))
    build_a_large_one(shipping, "one")
    if endpoint == "/grpc":
        relay_the_local_daemon(shipping, limit=9_000_000)
        Hint("if the image was removed or Docker was restarted").is_raised_by(shipping.create)
        assert images_on(shipping.host.docker) == []
    requests = relay_the_local_daemon(shipping, endpoint)
    image = shipping.create()
    assert output_of(shipping.host.docker, "app:dev") == "one"
    assert (b"/get HTTP" in requests.read_bytes()) == (endpoint == "/gone")
    assert shipping.changes(image) == []


def test_many_images_keep_few_exports_and_show_their_total(lab, shipping):
    relay, hold, plugin = Relay(lab, shipping.host), Hold(), shipping.plugin
    for number in range(8):
        own = tar_of({"version": str(number).encode(), "data": LIBRARY})
        load_image(shipping.local, f"many:{number}", [busybox_tar(), own])
    relay.cut_next_after(300_000, hold=hold)

    def copy(number):
        inputs = shipping.inputs(image=f"many:{number}", connection=relay.connection())
        return in_background(lambda: plugin.create(KIND, inputs, name=str(number)))

    copies = [copy(number) for number in range(8)]
    assert re.search(
        r"sending \d layers?: [\d.]+ MB of \d\.\d MB, ", plugin.engine.wait_for("MB of")
    )
    open_files = [each.readlink() for each in Path(f"/proc/{plugin.process.pid}/fd").iterdir()]
    assert 1 <= sum(str(each).endswith("(deleted)") for each in open_files) <= 3
    hold.end(deliver=False)
    for number, copied in enumerate(copies):
        if copied.exception():
            copy(number).result()
    assert [output_of(shipping.host.docker, f"many:{n}") for n in (0, 7)] == ["0", "7"]


def test_images_for_a_late_host_hold_up_no_other_copy(lab, shipping):
    late, plugin = docker_machine(lab, sshd=False), shipping.plugin
    for number in range(4):
        load_image(shipping.local, f"many:{number}", app_layers(str(number)))

    def copies_to(host):
        def copy(number):
            inputs = shipping.inputs(image=f"many:{number}", connection=host.connection())
            inputs |= {"timeoutSeconds": 100, "pollSeconds": 0.2}
            return in_background(
                lambda: plugin.create(KIND, inputs, name=f"{host.address}-{number}")
            )

        return [copy(number) for number in range(4)]

    ready = copies_to(shipping.host)
    plugin.engine.wait_for("sending")
    waiting = copies_to(late)
    for copy in ready:
        copy.result(timeout=90)
    late.sshd.start()
    for copy in waiting:
        copy.result(timeout=90)
    assert output_of(late.docker, "many:3") == "3"
