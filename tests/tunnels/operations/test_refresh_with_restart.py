"""The Docker provider drops a network from state on any error, so it must see none."""

import pytest
from lab import wait_until

# While the file exists, the request that reads the network goes no further, and removes the file.
GATED_DOCKER = """[ -e {armed} ] || exec docker "$@"
while IFS= read -r line; do
    case $line in GET*/networks/*) rm {armed} && sleep 100000 ;; esac
    printf '%s\\n' "$line"
done | docker "$@"
"""


@pytest.mark.cli
@pytest.mark.long
def test_sshd_restarted_during_refresh_drops_nothing_from_state(lab, stack):
    machine = lab.machine(docker=True)
    armed = machine.folder / "armed"
    machine.install("gated-docker", GATED_DOCKER.format(armed=armed))
    stack.settings |= {
        "machine": {"address": machine.address, "port": machine.port},
        "tunnel": {"docker": {"command": "gated-docker"}},
    }
    stack.run("up", "--skip-preview")

    def docker_ids():
        return {
            (each["type"], each["id"]) for each in stack.resources() if "docker:" in each["type"]
        }

    before = docker_ids()
    assert len(before) == 4

    armed.touch()
    refresh = stack.start("refresh", "--skip-preview")
    wait_until(lambda: not armed.exists(), "the network to be read", timeout=180)
    machine.sshd.restart()
    refresh.wait_for("the connection was lost")
    # Requests that were under way fail, and so may the refresh.
    refresh.finish(fails=refresh.process.wait(timeout=300) != 0)
    assert docker_ids() == before, refresh.output
