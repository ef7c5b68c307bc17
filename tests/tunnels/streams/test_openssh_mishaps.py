"""`client: "openssh"` loses the means to open a stream. Those that are open must not hang."""

import shutil
import time

import pytest
from lab import wait_until
from lab.streams import ask, connect, echoes, serves
from lab.usage import control_folders, few_descriptors

pytestmark = [
    pytest.mark.parametrize("client", ["openssh"]),
    pytest.mark.parametrize("kind", ["tcp", "stdio"]),
]


def assert_it_goes_on_or_is_reset(stream, tunnel):
    stream.settimeout(30)
    try:
        assert echoes(stream), "the stream ended as if all was well"
    except (ConnectionResetError, BrokenPipeError):
        wait_until(lambda: tunnel.plugin.engine.messages("WARNING"), "a warning")


# With one to spare, a client is accepted and its stream cannot be opened. A command takes more.
@pytest.mark.parametrize("spare", [1, 2, 8])
def test_descriptors_run_out_for_a_second(open_tunnel, service, kind, spare):
    tunnel = open_tunnel(**service.target(kind))
    with ask(tunnel, "echo") as stream:
        with few_descriptors(tunnel.plugin, spare), connect(tunnel):
            time.sleep(1)
        assert serves(tunnel)
        assert_it_goes_on_or_is_reset(stream, tunnel)


def test_its_folder_is_deleted(open_tunnel, service, kind):
    tunnel = open_tunnel(**service.target(kind))
    with ask(tunnel, "echo") as stream:
        [folder] = control_folders(tunnel.plugin)
        assert folder.name.startswith("pulumi-ssh")
        shutil.rmtree(folder)
        assert serves(tunnel)
        assert_it_goes_on_or_is_reset(stream, tunnel)
