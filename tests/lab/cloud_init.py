"""cloud-init as a login sees it, on a machine that is quicker to make than a guest."""

import json

from .machine import Machine


class CloudInit:
    """Debian's own `cloud-init status`, over the files that a boot would have left."""

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        machine.add_packages("cloud-init")
        machine.write("/run/cloud-init/enabled")

    def run(self, *errors: str, mode: int = 0o644) -> None:
        """It is in its last stage, after these errors in its first."""
        self._write_status("modules-final", errors, mode)

    def finish(self, *errors: str, mode: int = 0o644) -> None:
        self._write_status(None, errors, mode)
        result = {"v1": {"datasource": "DataSourceNoCloud", "errors": errors}}
        self._machine.write("/run/cloud-init/draft", json.dumps(result))
        self._publish("result.json")

    def _write_status(self, stage: str | None, errors: tuple[str, ...], mode: int) -> None:
        stages = {
            "init": {"errors": errors, "start": 1, "finished": 2},
            "modules-final": {"errors": [], "start": 3, "finished": None if stage else 4},
        }
        status = {"v1": {"datasource": "DataSourceNoCloud", "stage": stage} | stages}
        self._machine.write("/run/cloud-init/draft", json.dumps(status), mode=mode)
        self._publish("status.json")

    def _publish(self, name: str) -> None:
        folder = self._machine.sandbox.path("/run/cloud-init")
        (folder / "draft").replace(folder / name)
