"""A VM's replacement that fails at the wait is completed by the next `up`."""

import pytest

pytestmark = [pytest.mark.cli, pytest.mark.scenario]


@pytest.mark.parametrize("delete_first", [False, True], ids=["create-first", "delete-first"])
def test_the_next_up_completes_the_replacement(stack, cloud, delete_first):
    stack.settings |= {"followServer": True, "tunnel": {"timeoutSeconds": 0, "reconnectSeconds": 3}}
    stack.settings["vm"] |= {"image": 1, "deleteFirst": delete_first}
    stack.run("up", "--skip-preview")
    docker_host = stack.outputs()["serverDockerHost"]
    boot, cloud.boot = cloud.boot, lambda _machine: None

    for flags in ([], ["--continue-on-error"]):
        old = cloud.vm()
        cloud.history.clear()
        stack.settings["vm"]["image"] += 1
        failed = stack.run("up", *flags, fails=True)
        new = cloud.vm()
        assert f"root@{new.address}:{new.port} (connect): connection refused" in failed.output
        assert "panic" not in failed.output.lower()
        assert list(stack.folder.glob("state/.pulumi/locks/**/*.json")) == []
        assert '"pending_operations"' not in stack.state_text()
        assert cloud.history == (["delete", "create"] if delete_first else ["create"])
        if not delete_first:
            assert set(old.docker.containers()) == {"web"}, "the old VM still serves"

        boot(new)
        stack.run("up")
        assert sorted(cloud.history) == ["create", "delete"]
        (container_id,) = stack.ids("docker:index/container").values()
        assert new.docker.containers() == {"web": container_id}
        assert (new.docker.networks(), new.docker.volumes()) == ({"backend"}, {"data"})
        assert not any(each.get("delete") for each in stack.resources())
        assert not any(each.get("pendingReplacement") for each in stack.resources())
        assert stack.outputs() == {
            "serverDockerHost": docker_host,
            "serverHostKey": new.host_key.public,
        }
