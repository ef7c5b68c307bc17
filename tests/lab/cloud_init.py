"""cloud-init as a login sees it. Its stages, which would reconfigure this computer, never run."""

import json

from .machine import Machine

SCRIPT = """
cd {folder}
touch asked
case "$*" in *--wait*) until [ -e result ]; do sleep 0.1; done ;; esac
[ -e result ] || {{ echo 'status: running'; exit 0; }}
read -r status code <result
echo "status: $status"
exit "$code"
"""


class CloudInit:
    """Installs a `cloud-init` whose `status` is "running" until `finish` is called."""

    def __init__(self, machine: Machine) -> None:
        self._folder = machine.folder / "cloud-init"
        self._folder.mkdir()
        self._folder.chmod(0o777)
        machine.install("cloud-init", SCRIPT.format(folder=self._folder))

    def finish(self, status: str = "done", exit_status: int = 0) -> None:
        draft = self._folder / "draft"
        draft.write_text(f"{status} {exit_status}\n")
        draft.replace(self._folder / "result")

    def was_asked(self) -> bool:
        return (self._folder / "asked").exists()


class RealCloudInit:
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
