"""The whole message for each kind of bad input."""

import base64
import re

import pytest
from lab import PluginError

MISTAKES = {
    "host-empty": {"host": " "},
    "host-url": {"host": "https://vm.test"},
    "host-option": {"host": "-oProxyCommand=x"},
    "host-with-password": {"host": "root:hunter2@vm.test"},
    "host-is-a-command": {"host": "ssh root@vm.test"},
    "port-clash": {"host": "vm.test:2222", "port": 22},
    "user-clash": {"host": "ubuntu@vm.test"},
    "unknown-field": {"usr": "root"},
    "unknown-client": {"client": "putty"},
    "host-key": {"hostKey": "not a key"},
    "key-is-a-path": {"privateKey": "~/.ssh/id_ed25519"},
    "key-file-missing": {"privateKey": None, "privateKeyPath": "~/.ssh/missing"},
    "known-hosts-missing": {"knownHostsPath": "~/missing"},
    "config-missing": {"sshConfigPath": "~/missing"},
    "proxy-url": {"proxyUrl": "https://proxy.test"},
    "password-with-openssh": {"client": "openssh", "password": "hunter2"},
    "user-in-proxy-command": {"user": "$(id)", "proxyCommand": "relay '%r'"},
}
CONFIGS = {
    "bad-value": "Host *\n  Port many\n",
    "open-quote": 'IdentityFile "~/my key\n',
    "include-loop": "Include {config}\n",
    "jump-loop": "Host *\n  ProxyJump gate.test\n",
    "oversized": "#" * (2 << 20),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_connection(builtin, target, pinned, mistake):
    pinned(builtin.failure(target.connection(**MISTAKES[mistake])))


@pytest.mark.parametrize("mistake", CONFIGS)
def test_ssh_config(builtin, target, pinned, mistake):
    builtin.ssh_config.write_text(CONFIGS[mistake].format(config=builtin.ssh_config))
    pinned(builtin.failure(target.connection(host="vm.test", port=None)))


def test_key_is_the_public_one(builtin, target, pinned):
    pinned(builtin.failure(target.connection(privateKey=target.key.public)))


@pytest.mark.parametrize("passphrase", [None, "hunter2"], ids=["missing", "wrong"])
def test_passphrase(lab, builtin, target, pinned, passphrase):
    key = lab.new_key("ed25519", "-N", "open sesame", "-a", "1")
    pinned(
        builtin.failure(target.connection(privateKey=key.private, privateKeyPassword=passphrase))
    )


def test_two_routes(builtin, target, pinned):
    hop = target.connection()
    pinned(builtin.failure(target.connection(proxy=hop, jumpHosts=[hop])))


def test_ssh_is_not_installed(lab, builtin, target, pinned):
    plugin = lab.plugin(environment={"PATH": str(lab.folder("empty"))})
    with pytest.raises(PluginError) as error:
        plugin.wait_for_ssh(builtin.using(target.connection(client="openssh")), timeoutSeconds=0)
    pinned(str(error.value))


@pytest.mark.parametrize("form", ["encoded", "wrapped", "body"])
def test_key_given_as_a_path_is_not_echoed(builtin, target, pinned, form):
    key = target.key.private
    text = {
        "encoded": base64.b64encode(key.encode()).decode(),
        "wrapped": base64.encodebytes(key.encode()).decode(),
        "body": "".join(key.splitlines()[1:-1]),
    }[form]
    message = builtin.failure(target.connection(privateKey=None, privateKeyPath=text))
    assert text[100:130] not in message
    pinned(re.sub("No such file or directory|File name too long", "<reason>", message, flags=re.I))
