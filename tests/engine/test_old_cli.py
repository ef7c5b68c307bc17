"""A Pulumi CLI that is too old to send a resource's old inputs."""

import pytest
from lab import PluginError


@pytest.mark.parametrize(
    "kind", ["SshCommand", "SshFile", "SshDirectory", "SshDockerImage", "SshReady"]
)
def test_resources_refuse_it_and_the_function_works(plugin, target, kind):
    plugin.configure(sends_old_inputs=False)
    with pytest.raises(PluginError, match=rf"{kind} needs Pulumi CLI 3\.89 or later"):
        plugin.check(kind, {"connection": target.connection()})
    assert plugin.wait_for_ssh(target.connection())["ready"]
