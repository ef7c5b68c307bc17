"""A change of one hop's `hostKey` forgets that hop's recorded key, and no other's."""

import itertools

import pytest
from lab import PluginError
from lab.relay import Relay

HOPS = ["outer", "inner", "target"]
both_kinds = pytest.mark.parametrize("kind", ["SshReady", "TunnelTarget"])


@pytest.fixture(scope="module")
def original(shared_lab):
    return shared_lab.machine()


@pytest.fixture(scope="module")
def impostor(shared_lab):
    """Takes the same user key as `original`, so that only its host key can stop a login."""
    return shared_lab.machine()


@pytest.fixture
def hops(lab, original):
    """Three addresses, at each of which `original` answers."""
    return {name: Relay(lab, original) for name in HOPS}


@pytest.fixture
def inputs(kind, hops, original):
    def with_host_keys(**keys):
        outer, inner, target = (hops[name].connection(hostKey=keys.get(name)) for name in HOPS)
        tunnel = {"tcp": {"host": original.address, "port": original.port}}
        common = {"connection": target | {"jumpHosts": [outer, inner]}, "timeoutSeconds": 0}
        return common | (tunnel if kind == "TunnelTarget" else {})

    return with_host_keys


@both_kinds
@pytest.mark.parametrize(("edited", "swapped"), list(itertools.permutations(HOPS, 2)))
def test_another_hops_swapped_key_is_refused(
    lab, kind, hops, inputs, original, impostor, edited, swapped
):
    key = original.host_key
    edits = [(None, key.public), (key.public, key.fingerprint), (key.public, None)]
    for before, after in edits:
        hops[swapped].machine = original
        resource = lab.plugin().create(kind, inputs(**{edited: before}))
        hops[swapped].machine = impostor
        logins = impostor.sshd.logins()
        with pytest.raises(PluginError, match="not the one recorded in state") as error:
            lab.plugin().update(resource, inputs(**{edited: after}))
        assert hops[swapped].address in str(error.value).splitlines()[0]
        assert impostor.sshd.logins() == logins


@both_kinds
@pytest.mark.parametrize("edited", HOPS)
def test_the_edited_hop_is_recorded_afresh(lab, kind, hops, inputs, original, impostor, edited):
    resource = lab.plugin().create(kind, inputs(**{edited: original.host_key.public}))
    hops[edited].machine = impostor
    resource = lab.plugin().update(resource, inputs())

    hops[edited].machine = original
    with pytest.raises(PluginError, match="not the one recorded in state"):
        lab.plugin().update(resource, inputs() | {"until": {"command": "true"}})
