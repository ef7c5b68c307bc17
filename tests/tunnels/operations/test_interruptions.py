"""Operations that overlap, are cancelled or are killed, under the real CLI."""

import socket
import time

import pytest
from lab import wait_until

pytestmark = pytest.mark.cli


def test_two_previews_share_the_address_and_a_killed_engine_frees_it(lab, stack, cloud):
    stack.run("up", "--skip-preview")
    server, gates = cloud.vm(), lab.folder("gates")

    # The later preview takes the address over, so its leaving is the harder case.
    earlier = stack.start("preview", "--expect-no-changes", environment=gate(gates / "earlier"))
    earlier.wait_for("at the gate")
    later = stack.start("preview", "--expect-no-changes", environment=gate(gates / "later"))
    later.wait_for("at the gate")
    (gates / "later").touch()
    later.finish(alone=False)
    (gates / "earlier").touch()
    earlier.finish()

    doomed = stack.start("up", "--skip-preview", environment=gate(gates / "never"))
    doomed.wait_for("at the gate")
    (address,) = stack.sockets()
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(str(address))
        client.sendall(b"GET /events HTTP/1.1\r\nHost: docker\r\n\r\n")
        assert client.recv(4096).startswith(b"HTTP/1.1 200")
        assert doomed.our_processes()
        assert server.sshd.session_processes()
        doomed.process.kill()
        doomed.finish(fails=True)
        wait_until(lambda: not server.sshd.session_processes(), "the remote commands to end")


def test_ctrl_c_ends_a_wait_and_the_next_up_goes_on(stack, cloud):
    cloud.boot = lambda _machine: None
    stack.settings["ready"] = {}
    up = stack.start("up", "--skip-preview")

    def waiting():
        return {each.get("urn") for each in up.messages() if "refused" in str(each)}

    wait_until(lambda: len(waiting()) == 2, "SshReady and the tunnel to wait", timeout=180)
    pressed = time.monotonic()
    up.interrupt()
    up.process.wait(timeout=60)
    assert time.monotonic() - pressed < 2
    assert "the wait for SSH was cancelled" in up.finish(fails=True).output
    assert '"pending_operations"' not in stack.state_text()

    server = cloud.vm()
    server.docker.start()
    server.sshd.start()
    stack.run("up", "--skip-preview")
    assert set(server.docker.containers()) == {"web"}


def gate(file):
    return {"LAB_GATE": str(file)}
