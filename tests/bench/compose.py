"""A Compose release, against rsync and `ssh docker compose up`. Each sample logs in."""

import itertools
import shlex
import subprocess

from lab.compose import KIND, Deployment, service
from lab.tools import SEARCH_PATH, LabError, tool

from .remote import seconds, timed
from .report import Row, against
from .rig import Rig, take_turns

SERVICES = 5
CHECK = {"test": ["CMD", "true"], "interval": "1s"}


def release(rig: Rig, rounds: int) -> list[Row]:
    """Both projects are on one host, so each has the other's health checks beside it."""
    shop, versions = Deployment(rig.lab), itertools.count()
    (shop.machine.folder / "bin/rsync").symlink_to(tool("rsync"))
    route, other = rig.route(shop.machine), shop.path.with_name("other")
    shop.connection = route.connection
    ssh = shlex.join(map(str, route.ssh()[:-1]))
    upload = f"rsync -a --delete -e {shlex.quote(ssh)} {shop.source}/ {route.address}:{other}"
    command = f"{upload} && {ssh} {route.address} 'cd {other} && docker compose up -d --wait'"

    def edit() -> str:
        version = f"VERSION={'i' * next(versions)}"
        services = {f"s{number}": service(healthcheck=CHECK) for number in range(SERVICES)}
        services["s0"]["environment"] = [version]
        shop.write(services)
        return version

    def checked(project: str, version: str, took: float) -> float:
        container = shop.containers()[f"{project}-s0-1"]
        if (
            version not in container["Config"]["Env"]
            or container["State"]["Health"]["Status"] != "healthy"
        ):
            raise LabError(f"{project} does not run the new release")
        return took

    def ours() -> float:
        nonlocal project
        version, plugin, updated = edit(), shop.next_operation(), []
        took = timed(lambda: updated.append(plugin.update(project, project.inputs)))
        (project,) = updated
        return checked("shop", version, took)

    def theirs() -> float:
        version, environment = edit(), {"PATH": SEARCH_PATH, "HOME": str(rig.lab.root)}
        options = {"env": environment, "stdin": subprocess.DEVNULL, "capture_output": True}
        took = timed(lambda: subprocess.run(["sh", "-c", command], check=True, **options))
        return checked("other", version, took)

    edit()
    project = shop.plugin.create(KIND, shop.inputs())
    own, rival = seconds(*take_turns(ours, theirs, rounds))
    measure = f"release that changes one of {SERVICES} services, {rig.where}"
    return [against(measure, own, "`rsync`, then `ssh docker compose up -d --wait`", rival, 1)]
