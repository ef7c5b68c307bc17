"""A link that is cut in the middle of a login. That is no rejection, but a password may count."""

import pytest
from lab import PluginError
from lab.login_gate import LoginGate
from lab.pam import KEYBOARD_INTERACTIVE_ONLY
from lab.relay import Relay
from lab.streams import connect, read

LOST = "the connection was lost during the login"
PASSWORD = "open sesame"
METHODS = {
    "password": ["UsePAM yes"],
    "keyboard-interactive": KEYBOARD_INTERACTIVE_ONLY,
    "key": ["UsePAM yes"],
}


class Host:
    """A machine behind a link that can be cut just before the server's verdict."""

    def __init__(self, lab, method="password"):
        self.machine = lab.machine(sshd_config=METHODS[method])
        self.machine.accounts.set_password("root", PASSWORD)
        self._lab = lab
        self._relay = Relay(lab, self.machine)
        self._gate = LoginGate(lab, self.machine, keys=method == "key")
        self._before = 0
        password = {} if method == "key" else {"privateKey": None, "password": PASSWORD}
        self.connection = self._relay.connection(**password)

    def cut_logins(self, count=1000):
        """Cuts that many of the next logins, and counts `sends` from here."""
        self._before = self._gate.arrivals()
        self._gate.action = lambda: self.sends() <= count and self._relay.cut()

    def sends(self):
        """How often the server has been given the credential."""
        return self._gate.arrivals() - self._before

    def tunnel(self):
        its_sshd = {"host": self.machine.address, "port": self.machine.port}
        return self._lab.tunnel(self.connection, tcp=its_sshd)


def is_served(tunnel):
    with connect(tunnel) as stream:
        stream.settimeout(150)
        try:
            return read(stream, 8) == b"SSH-2.0-"
        except ConnectionResetError:
            return False


def blames_the_credential(text):
    return any(words in text for words in ("rejected", "none of our keys", "stopped taking keys"))


@pytest.mark.parametrize(
    ("client", "method"),
    [*(("builtin", method) for method in METHODS), ("openssh", "key")],
    indirect=["client"],
)
def test_a_wait_says_that_the_connection_was_lost(lab, client, method):
    host = Host(lab, method)
    host.cut_logins()
    with pytest.raises(PluginError, match=LOST) as error:
        client.attempt(host.connection)
    assert not blames_the_credential(str(error.value))
    assert host.sends() == 1


def test_a_wait_tries_its_password_again(lab, plugin):
    host = Host(lab)
    host.cut_logins(1)
    assert plugin.wait_for_ssh(host.connection, timeoutSeconds=60)["ready"]
    assert host.sends() == 2
    assert not blames_the_credential(plugin.engine.messages())


@pytest.mark.parametrize("method", METHODS)
def test_a_listening_tunnel_reconnects(lab, method):
    host = Host(lab, method)
    tunnel = host.tunnel()
    host.cut_logins(1)
    assert is_served(tunnel)
    assert host.sends() == 2
    assert not blames_the_credential(tunnel.plugin.engine.messages())


@pytest.mark.long
def test_a_tunnel_stops_after_three_unanswered_passwords(lab):
    host = Host(lab)
    tunnel = host.tunnel()
    host.cut_logins()
    assert not is_served(tunnel)
    assert not is_served(tunnel), "a later client gets no try of its own"
    assert host.sends() == 3
    tunnel.plugin.engine.wait_for("it is not tried again", "ERROR")
    assert LOST in tunnel.plugin.engine.messages("ERROR")
    assert not blames_the_credential(tunnel.plugin.engine.messages())


def test_a_tunnel_stops_at_the_first_real_rejection(lab):
    host = Host(lab)
    tunnel = host.tunnel()
    host.machine.accounts.set_password("root", "changed")
    host.cut_logins(1)
    assert not is_served(tunnel)
    assert not is_served(tunnel), "a later client gets no try of its own"
    assert host.sends() == 2
    tunnel.plugin.engine.wait_for("the password was rejected", "ERROR")
    assert "it is not tried again" in tunnel.plugin.engine.messages("ERROR")


@pytest.mark.long
@pytest.mark.parametrize(("cuts", "verdict"), [(1000, LOST), (1, "the password was rejected")])
def test_waits_send_three_passwords_in_all(lab, plugin, cuts, verdict):
    host = Host(lab)
    host.machine.accounts.set_password("root", "changed")
    host.cut_logins(cuts)
    inputs = {"connection": host.connection, "timeoutSeconds": 120}
    with pytest.raises(PluginError, match=verdict):
        plugin.invoke("waitForSsh", inputs)
    assert host.sends() == 3
    with pytest.raises(PluginError, match=verdict):
        plugin.create("SshReady", inputs | {"until": {"command": "true"}})
    assert host.sends() == 3


def test_a_preview_sends_one_password(lab, plugin):
    host = Host(lab)
    host.cut_logins()
    for _ in range(2):
        assert not plugin.invoke("waitForSsh", {"connection": host.connection}, preview=True)[
            "ready"
        ]
    assert host.sends() == 1
    plugin.engine.wait_for(LOST, "WARNING")
    assert not blames_the_credential(plugin.engine.messages())
