"""A real `pulumi up`, through the tunnel and through `ssh://`."""

import statistics
import time
from dataclasses import dataclass
from http import HTTPStatus

from lab import Operation
from lab.tools import LabError

from .report import Figure, Row, against
from .rig import Rig, take_turns

CONTAINERS = 20
ROOMY = "MaxStartups 200"


class Throttled(LabError):
    """An update failed after sshd had dropped connections for MaxStartups."""


@dataclass(frozen=True)
class Update:
    seconds: float
    logins: int


class Deployer:
    """Deploys new stacks of one program to one machine, which it empties after each."""

    def __init__(self, rig: Rig) -> None:
        self._lab = rig.lab
        self.machine = rig.lab.machine(docker=True)
        self._route = rig.route(self.machine)

    def start(self, command: str, containers: int, *, tunnel: bool) -> tuple[Operation, float]:
        stack = self._lab.stack("tests/programs/lifecycle")
        stack.settings = {
            "servers": {"server": [f"web-{number}" for number in range(containers)]},
            "machine": {"address": self._route.address, "port": self.machine.port},
            "privateKey": self._lab.key.private,
        } | ({} if tunnel else {"sshConfig": str(self._route.ssh_config)})
        return stack.start(command), time.perf_counter()

    def up(self, *, tunnel: bool) -> Update:
        sshd = self.machine.sshd
        logins, logged = sshd.logins(), len(sshd.log())
        operation, start = self.start("up", CONTAINERS, tunnel=tunnel)
        failed = operation.process.wait(timeout=400) != 0
        update = Update(time.perf_counter() - start, sshd.logins() - logins)
        operation.finish(fails=failed)
        running = len(self.machine.docker.containers())
        self._empty()
        if failed and not tunnel and "MaxStartups" in sshd.log()[logged:]:
            raise Throttled(operation.output)
        if failed or running != CONTAINERS:
            raise LabError(f"pulumi up left {running} containers running:\n{operation.output}")
        return update

    def _empty(self) -> None:
        """Far quicker than `pulumi destroy`, which waits for each container to stop."""
        docker = self.machine.docker
        containers = docker.get("/containers/json?all=1")
        paths = [f"/containers/{each['Id']}?force=1" for each in containers]
        paths += [f"/networks/{name}" for name in docker.networks()]
        paths += [f"/volumes/{name}" for name in docker.volumes()]
        for path in paths:
            status, body = docker.request("DELETE", path)
            assert status == HTTPStatus.NO_CONTENT, body


def up(rig: Rig, rounds: int) -> list[Row]:
    deployer = Deployer(rig)
    # This loads every program that either side runs.
    warm_up, _ = deployer.start("preview", 1, tunnel=True)
    warm_up.finish()

    def compare() -> tuple[list[Update], list[Update]]:
        sides = (lambda: deployer.up(tunnel=True)), (lambda: deployer.up(tunnel=False))
        return take_turns(*sides, rounds, warm_up=False)

    try:
        updates, remark = compare(), "sshd had its default MaxStartups."
    except Throttled:
        deployer.machine.sshd.config.append(ROOMY)
        deployer.machine.sshd.restart()
        remark = f"`ssh://` failed on sshd's default MaxStartups, so both ran with `{ROOMY}`."
        updates = compare()
    ours, theirs = (Figure([each.seconds for each in side], "s") for side in updates)
    logins = [statistics.median_low(each.logins for each in side) for side in updates]
    note = f"{logins[0]} logins against {logins[1]} by `ssh://`. {remark}"
    measure = f"`pulumi up` of {CONTAINERS} containers with its preview, {rig.where}"
    return [against(measure, ours, "`ssh://`", theirs, 1, note)]
