"""What an image copy reads from the local daemon, and what it keeps in TMPDIR meanwhile."""

import re
import shlex
import sys
from pathlib import Path

import pytest
from lab import in_background
from lab.dockerd import busybox_tar
from lab.image_faults import build_a_large_one
from lab.images import KIND, LIBRARY, Shipping, docker_machine, load_image, output_of, tar_of
from lab.relay import Hold, Relay
from lab.tools import SEARCH_PATH

# Stands in for `docker system dial-stdio`. It notes each request, and can hide /grpc.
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
while data := daemon.recv(1 << 16):
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()
os._exit(0)
"""


@pytest.mark.peers
@pytest.mark.parametrize("endpoint", ["/grpc", "/gone"])
def test_the_containerd_store_is_read_by_layer_or_else_by_save(lab, laptop, endpoint):
    shipping = Shipping(lab, laptop("29-containerd"), docker_machine(lab))
    folder = lab.folder("bin")
    words = [sys.executable, "-c", NOTING_RELAY, shipping.local.path, f"{folder}/log", endpoint]
    (folder / "docker").write_text(f"#!/bin/sh\nexec {shlex.join(words)}\n")
    (folder / "docker").chmod(0o755)
    shipping.environment = {"PATH": f"{folder}:{SEARCH_PATH}", "DOCKER_HOST": ""}
    build_a_large_one(shipping, "one")
    image = shipping.create()
    assert output_of(shipping.host.docker, "app:dev") == "one"
    assert (b"/get HTTP" in (folder / "log").read_bytes()) == (endpoint == "/gone")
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
