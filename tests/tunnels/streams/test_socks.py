"""`socks`: the tunnel as a SOCKS5 proxy. test_kubernetes.py has kubectl."""

import contextlib
import os
import random
import socket
import subprocess
from urllib.parse import urlsplit

import pytest
from lab.lab import unused_port
from lab.machine import new_address
from lab.streams import connect, echoes, read, read_to_end
from lab.tools import tool
from lab.usage import started_by
from lab.web import PAGE, Https

WITH_A_PASSWORD = b"\x05\x01\x02"
CONNECT, BIND, UDP = 1, 2, 3


@pytest.fixture
def proxy(open_tunnel):
    return open_tunnel(socks={})


def counted(text):
    return bytes([len(text)]) + text


def login(proxy, password=None):
    url = urlsplit(proxy.socks_url)
    password = url.password.encode() if password is None else password
    return WITH_A_PASSWORD + b"\x01" + counted(url.username.encode()) + counted(password)


def request(name, port, command=CONNECT):
    return bytes([5, command, 0, 3]) + counted(name) + port.to_bytes(2, "big")


def client_of(proxy, sent=b""):
    client = connect(urlsplit(proxy.socks_url).port)
    client.sendall(sent)
    return client


def to_service(proxy, service):
    """It sends everything at once, without waiting for the proxy's answers."""
    there = service.target("tcp")["tcp"]
    by_address = (
        b"\x05\x01\x00\x01" + socket.inet_aton(there["host"]) + there["port"].to_bytes(2, "big")
    )
    client = client_of(proxy, login(proxy) + by_address + b"echo\n")
    assert read(client, 20) == b"\x05\x02\x01\x00\x05\x00\x00\x01" + bytes(6) + b"ready\n"
    return client


def answer_to(proxy, sent):
    with client_of(proxy, sent) as client, contextlib.suppress(OSError):
        client.shutdown(socket.SHUT_WR)
        return read_to_end(client)
    return b""


@pytest.mark.parametrize("client", ["builtin", "openssh"])
def test_curl_reaches_a_name_that_only_the_host_knows_and_verifies_it(lab, open_tunnel):
    bastion, server = lab.machine(), lab.machine(sshd=False)
    bastion.write("/etc/hosts", f"{server.address} wiki.internal.invalid alias.internal.invalid")
    web, proxy = Https(server, "wiki.internal.invalid"), open_tunnel(bastion.connection(), socks={})

    def curl(name):
        command = [tool("curl"), "-qsS", "--cacert", web.certificate, f"https://{name}:{web.port}"]
        environment = {"ALL_PROXY": proxy.socks_url.replace("socks5:", "socks5h:")}
        return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)

    assert curl("wiki.internal.invalid").stdout == PAGE
    assert "subject name" in curl("alias.internal.invalid").stderr
    assert bastion.sshd.logins() == 2


def test_a_client_without_the_password_gets_nothing(proxy, host):
    wish, connections = request(host.address.encode(), host.port), host.sshd.connections()
    password = urlsplit(proxy.socks_url).password.encode()
    wrong = [login(proxy, guess) for guess in (b"", b"x", password[:-1], password + b"0")]
    socks4 = b"\x04\x01" + host.port.to_bytes(2, "big") + socket.inet_aton(host.address) + b"\0"
    for start in [
        *wrong,
        b"\x05\x01\x00",
        b"\x05\x02\x00\x02",
        socks4,
        b"CONNECT a:1 HTTP/1.1\r\n\r\n",
    ]:
        assert b"SSH" not in answer_to(proxy, start + wish)
    assert host.sshd.connections() == connections
    with client_of(proxy, login(proxy) + wish) as client:
        assert read(client, 22).endswith(b"SSH-2.0-")
    assert password.decode() not in proxy.plugin.engine.messages()


def test_each_tunnel_has_a_password_of_its_own_which_state_keeps_secret(open_tunnel, proxy):
    password = urlsplit(proxy.socks_url).password
    assert password != urlsplit(open_tunnel(socks={}).socks_url).password
    assert proxy.target.outputs["tunnel"]["socks"]["password"].value == password
    assert len(password) == 32


@pytest.mark.parametrize("client", ["builtin", "openssh"])
def test_a_request_that_cannot_be_served_is_refused_alone(proxy, host, service):
    with to_service(proxy, service) as bystander:
        logins, address = host.sshd.logins(), host.address.encode()
        for wish, code in [
            (request(address, unused_port()), 4),
            (request(address, 0), 4),
            *(
                (request(name, 22), 4)
                for name in (b"", b"a\0b", b"/run/x", b"a b", b"a\nb", b"-oX")
            ),
            *((request(address, host.port, command), 7) for command in (BIND, UDP)),
        ]:
            with client_of(proxy, login(proxy) + wish) as refused:
                assert read_to_end(refused)[4:6] == bytes([5, code]), wish
        assert echoes(bystander)
        assert host.sshd.logins() == logins
    proxy.plugin.engine.wait_for("a client of the SOCKS proxy was turned away", "WARNING")
    assert proxy.plugin.engine.messages("ERROR") == ""


@pytest.mark.parametrize("client", ["openssh"])
def test_many_destinations_do_not_use_up_the_descriptors_of_ssh(proxy, service):
    with to_service(proxy, service) as bystander:
        for _ in range(200):
            with client_of(
                proxy, login(proxy) + request(new_address().encode(), service.port)
            ) as refused:
                assert read_to_end(refused)[4:6] == b"\x05\x04"
        assert max(len(os.listdir(f"/proc/{pid}/fd")) for pid in started_by(proxy.plugin)) < 160
        with to_service(proxy, service) as newcomer:
            assert echoes(bystander)
            assert echoes(newcomer)


def test_malformed_and_stalled_handshakes_harm_no_other_client(proxy, service):
    rng, whole = random.Random(14), login(proxy) + request(b"localhost", 1)
    with contextlib.ExitStack() as clients:
        bystander = clients.enter_context(to_service(proxy, service))
        stalled = [clients.enter_context(client_of(proxy, whole[:n])) for n in range(len(whole))]
        for _ in range(300):
            answer_to(proxy, whole[: rng.randrange(len(login(proxy)) + 4)] + rng.randbytes(2))
        with to_service(proxy, service) as newcomer:
            assert echoes(newcomer)
        # The proxy hangs up on them by itself.
        assert all(len(read_to_end(each)) <= 4 for each in stalled)
        assert echoes(bystander)
    assert "panicked" not in proxy.plugin.stderr()
