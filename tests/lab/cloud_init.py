"""A scripted cloud-init, since the real one would reconfigure the computer it runs on."""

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
