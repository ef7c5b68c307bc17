"""A secret is hidden where it is put into a message, and in remote text. Our own words stay."""

import re

import pytest
from lab import Secret
from lab.relay import Relay
from lab.streams import connect, read_to_end

USER = "quetzal"


@pytest.fixture(scope="module", autouse=True)
def _user(target):
    target.accounts.add(USER, keys=[target.key])


@pytest.fixture
def all_it_says(lab, workstation):
    """The error of one attempt, followed by everything that was logged."""

    def attempt(connection, **inputs):
        plugin = lab.plugin()
        [wait] = plugin.start_waits([connection], timeoutSeconds=0, **inputs)
        error = wait.error()
        assert error
        plugin.close()
        return f"{error}\n{plugin.engine.messages()}{plugin.stderr()}"

    return attempt


def with_secrets(connection):
    fields = connection.keys() & {"host", "port", "user", "privateKeyPath"}
    return connection | {name: Secret(connection[name]) for name in fields}


def assert_hidden(text, connection):
    assert "[secret]" in text
    for name in connection.keys() & {"host", "port", "user", "privateKeyPath"}:
        assert not re.search(rf"(?<!\w){re.escape(str(connection[name]))}(?!\w)", text), text


def test_a_wholly_secret_connection_leaves_our_words_alone(lab, workstation, all_it_says, target):
    wrong = target.connection(user=USER, privateKey=lab.new_key().private, sshConfigPath="none")
    said = all_it_says(Secret(workstation.using(wrong)))
    assert "(login): the server accepted none of our keys" in said
    assert_hidden(said, wrong)


@pytest.mark.parametrize("user", ["root", "ubuntu", "login", "image"])
def test_a_secret_user_cannot_be_told_from_the_gaps(lab, workstation, target, user):
    wrong = target.connection(privateKey=lab.new_key().private)
    message = workstation.failure(wrong | {"user": Secret(user)})
    assert message.startswith(f"[secret]@{target.address}")
    assert "right for this image (root, ubuntu, ec2-user…)" in message
    assert message == workstation.failure(wrong | {"user": Secret(USER)})


@pytest.mark.parametrize("failure", ["refused", "host-key", "rejected", "no-key-file", "jump-host"])
def test_values_are_hidden_where_they_are_put_in(lab, workstation, all_it_says, target, failure):
    closed, stranger = Relay(lab, target), lab.new_key()
    closed.refuse()
    changes, words = {
        "refused": ({"host": closed.address}, "connection refused"),
        "host-key": ({"hostKey": stranger.public}, "does not match"),
        "rejected": ({"privateKeyPath": str(stranger.path)}, "none of our keys"),
        "no-key-file": ({"privateKeyPath": f"{stranger.path}-missing"}, "cannot be read"),
        "jump-host": ({"privateKeyPath": str(stranger.path)}, "jump host [secret]"),
    }[failure]
    key = {"privateKey": None, "privateKeyPath": str(target.key.path)}
    plain = target.connection(user=USER, **key | changes)
    connection = with_secrets(plain)
    if failure == "jump-host":
        connection = closed.connection(proxy=connection)
    said = all_it_says(workstation.using(connection))
    assert words in said
    assert_hidden(said, plain)


@pytest.mark.parametrize("speaker", ["proxy-command", "until-command", "banner"])
def test_values_are_hidden_in_remote_text(lab, workstation, all_it_says, target, speaker):
    machine = lab.machine(sshd=False) if speaker == "banner" else target
    plain, inputs = machine.connection(user=USER), {}
    text = f"no entry for {USER} at {machine.address} port {machine.port}"
    script = lab.folder("speaker") / "script"
    script.write_text(f"echo {text} >&2; exit 3")
    if speaker == "proxy-command":
        plain["proxyCommand"] = f"sh {script}"
    elif speaker == "until-command":
        inputs["until"] = {"command": f"sh {script}"}
    else:
        (machine.folder / "banner").write_text(f"{text}\n")
        machine.sshd.config = [f"Banner {machine.folder}/banner"]
        machine.sshd.start()
    said = all_it_says(workstation.using(with_secrets(plain)), **inputs)
    assert "no entry for [secret] at [secret] port [secret]" in said
    assert_hidden(said, plain)


def test_a_listening_tunnel_hides_them_too(lab, builtin, target):
    relay = Relay(lab, target)
    plain = relay.connection(user=USER, sshConfigPath="none")
    tunnel = lab.tunnel(Secret(plain), stdio={"command": "cat"}, reconnectSeconds=1)
    relay.refuse()
    with connect(tunnel) as stream, pytest.raises(ConnectionResetError):
        read_to_end(stream)
    tunnel.plugin.engine.wait_for("connection refused", "ERROR")
    assert_hidden(tunnel.plugin.engine.messages(), plain)
