"""A link that is lost during a `refresh`, and stays so for longer than `reconnectSeconds`."""

import pytest
from lab import wait_until
from lab.relay import Relay

pytestmark = [pytest.mark.cli, pytest.mark.scenario]

KINDS = ("containers", "images", "networks", "volumes")

# While the file exists, a request that reads a resource is noted there and goes no further.
GATED_DOCKER = """[ -e {held} ] || exec docker "$@"
while IFS= read -r line; do
    case $line in GET*/containers/* | GET*/images/* | GET*/networks/* | GET*/volumes/*)
        echo "$line" >> {held} && sleep 100000 ;;
    esac
    printf '%s\\n' "$line"
done | docker "$@"
"""


def test_nothing_leaves_state(lab, stack, cloud):
    machine = lab.machine(docker=True)
    relay, held = Relay(lab, machine), machine.folder / "held"
    machine.install("gated-docker", GATED_DOCKER.format(held=held))
    # The stack's own Vm is only there to tell when a refresh has begun to read.
    cloud.boot = lambda _machine: None
    inputs = {"connection": relay.connection(), "reconnectSeconds": 3}
    stack.settings["tunnel"] = inputs | {"docker": {"command": "gated-docker"}}
    stack.run("up", "--skip-preview")
    everything, docker_urns = stack.ids(), set(stack.ids("docker:"))
    assert len(docker_urns) == len(KINDS)

    def lose_link():
        relay.refuse()
        relay.cut()

    def assert_every_read_failed(refresh):
        assert stack.ids() == everything, refresh.output
        errors = [each for each in refresh.messages() if each["severity"] == "error"]
        assert {each.get("urn") for each in errors} >= docker_urns, refresh.output

    # Under way: all four requests have reached the machine.
    held.touch()
    refresh = stack.start("refresh", "--skip-preview", "--parallel", "16")
    wait_until(lambda: all(kind in held.read_text() for kind in KINDS), "the reads", timeout=180)
    lose_link()
    assert_every_read_failed(refresh.finish(fails=True))
    assert "the connection was lost" in refresh.output

    # Not yet sent: the Docker provider has had its ping, and the Vm is read before anything else.
    # The host has answered by then, so listing it as gone must change nothing.
    held.unlink()
    relay.forward()
    cloud.before_read = lose_link
    listed = {"PULUMI_SSH_DELETE_UNREACHABLE": relay.address}
    refresh = stack.start("refresh", "--skip-preview", "--parallel", "1", environment=listed)
    assert_every_read_failed(refresh.finish(fails=True))
    assert "SSH tunnel server cannot connect" in refresh.output

    relay.forward()
    cloud.before_read = lambda: None
    stack.run("up", "--refresh", "--expect-no-changes")
    assert stack.ids() == everything
