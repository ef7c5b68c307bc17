"""The real Pulumi CLI, run each time as if on a fresh CI runner."""

import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from . import key_service, processes
from .tools import BIN, INSTALLED, NODE_MODULES, NODE_SNAPSHOT, SEARCH_PATH, plugin_binary, tool
from .waiting import wait_until

ENGINE_COMMANDS = {"preview", "up", "refresh", "destroy"}
NOT_OURS = re.compile(
    r"pulumi|pulumi-language-.*|node|pulumi-resource-docker|terraform-provider-docker"
)


class Stack:
    """A copy of a program with a local backend. The program finds `settings` in settings.json."""

    # Whether to save CPU time on what no test is about. The demo and the benchmark do not.
    takes_shortcuts = False

    def __init__(
        self, folder: Path, program: Path, environment: dict[str, str], *, passphrase: bool = False
    ) -> None:
        self.folder = folder
        self.project = folder / "project"
        self.settings: dict[str, Any] = {}
        # A command that is put in front of the CLI's.
        self.launcher: list[str] = []
        self._sockets: set[Path] = set()
        shutil.copytree(program, self.project, ignore=shutil.ignore_patterns(*INSTALLED))
        (self.project / "node_modules").symlink_to(NODE_MODULES)
        (folder / "state").mkdir()
        self.environment = {
            "PATH": SEARCH_PATH,
            "USER": "lab",
            "PULUMI_BACKEND_URL": f"file://{folder}/state",
            "PULUMI_STACK": "test",
            "PULUMI_CONFIG_PASSPHRASE": "lab",
            "PULUMI_SKIP_UPDATE_CHECK": "true",
            "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION": "true",
            "PULUMI_IGNORE_AMBIENT_PLUGINS": "true",
            "PULUMI_DIY_BACKEND_DISABLE_CHECKPOINT_BACKUPS": "true",
            "PULUMI_DEBUG_COMMANDS": "true",  # for --event-log
            # A Docker provider that gets no host must not fall back on this computer's daemon.
            "DOCKER_HOST": f"unix://{folder}/no-daemon.sock",
            "NODE_COMPILE_CACHE": str(NODE_MODULES.parent / "compile-cache"),
        } | environment
        options = []
        if self.takes_shortcuts:
            self.environment |= _shortcuts(program)
            options = [] if passphrase else ["--secrets-provider", key_service.SECRETS_PROVIDER]
        self.run("stack", "init", "test", *options)

    def start(
        self,
        *args: str,
        environment: dict[str, str] | None = None,
        stdin: Path = Path(os.devnull),
        show: bool = False,
    ) -> "Operation":
        """Starts `pulumi ARGS`. With `show`, it uses our own terminal."""
        draft = self.project / "settings.draft"
        draft.write_text(json.dumps(self.settings))
        draft.replace(self.project / "settings.json")
        return Operation(self, list(args), environment or {}, stdin, show=show)

    def run(
        self, *args: str, environment: dict[str, str] | None = None, fails: bool = False
    ) -> "Operation":
        """Runs `pulumi ARGS` to its end. `up` includes its preview."""
        return self.start(*args, environment=environment).finish(fails=fails)

    def resources(self) -> list[dict[str, Any]]:
        """The resources in state, with secrets still encrypted."""
        latest = json.loads(self.state_text())["checkpoint"].get("latest") or {}
        return latest.get("resources") or []

    def names(self, type_prefix: str) -> list[str]:
        """The sorted names of the resources whose type starts so."""
        found = [each for each in self.resources() if each["type"].startswith(type_prefix)]
        return sorted(each["urn"].rpartition("::")[2] for each in found)

    def ids(self, type_prefix: str = "") -> dict[str, str | None]:
        """The ids of the resources whose type starts so, by URN."""
        found = [each for each in self.resources() if each["type"].startswith(type_prefix)]
        return {each["urn"]: each.get("id") for each in found}

    def urn(self, resource_type: str, name: str) -> str:
        (found,) = (
            each["urn"]
            for each in self.resources()
            if each["type"] == resource_type and each["urn"].endswith(f"::{name}")
        )
        return str(found)

    def outputs(self) -> dict[str, Any]:
        (root,) = (each for each in self.resources() if each["type"] == "pulumi:pulumi:Stack")
        return root.get("outputs") or {}

    def state_text(self) -> str:
        return "".join(
            file.read_text() for file in self.folder.glob("state/.pulumi/stacks/*/test.json")
        )

    def sockets(self) -> set[Path]:
        """Every tunnel socket that the state has named so far."""
        self._sockets |= set(map(Path, re.findall(r'"unix://(/tmp/[^"]+)"', self.state_text())))
        return {each for each in self._sockets if not each.is_relative_to(self.folder)}


class Operation:
    """One run of the CLI, with a HOME and a TMPDIR of its own."""

    def __init__(
        self, stack: Stack, args: list[str], environment: dict[str, str], stdin: Path, *, show: bool
    ) -> None:
        self._stack = stack
        self.folder = Path(tempfile.mkdtemp(prefix=f"{args[0]}-", dir=stack.folder))
        home, temporary = self.folder / "home", self.folder / "tmp"
        temporary.mkdir()
        home.mkdir()
        if args[0] in ENGINE_COMMANDS:
            _install_plugins(home)
            args += ["--event-log", str(self.folder / "events.json")]
            args += [] if args[0] == "preview" else ["--yes"]
        fresh = {
            "HOME": str(home),
            "PULUMI_HOME": str(home / ".pulumi"),  # the CLI would ask passwd, not HOME
            "TMPDIR": str(temporary),
            processes.MARK: str(self.folder),
        }
        with (self.folder / "pulumi.log").open("w") as log, stdin.open() as source:
            self.process = subprocess.Popen(
                [*stack.launcher, tool("pulumi"), *args],
                cwd=stack.project,
                env=stack.environment | fresh | environment,
                stdin=None if show else source,
                stdout=None if show else log,
                stderr=None if show else log,
                start_new_session=not show,
            )

    @property
    def output(self) -> str:
        return (self.folder / "pulumi.log").read_text(errors="replace")

    def events(self, kind: str) -> list[dict[str, Any]]:
        """Engine events so far. When `up` leaves its preview, the list starts again."""
        file = self.folder / "events.json"
        whole_lines = file.read_text().split("\n")[:-1] if file.exists() else []
        return [event[kind] for event in map(json.loads, whole_lines) if kind in event]

    def messages(self) -> list[dict[str, Any]]:
        """The messages and status lines that the display shows, with `urn` and `severity`."""
        return [each for each in self.events("diagnosticEvent") if each["severity"] != "debug"]

    def changes(self, type_prefix: str = "") -> set[tuple[str, str]]:
        """The (step, resource name) of every step that changes a resource of such a type."""
        steps = [event["metadata"] for event in self.events("resourcePreEvent")]
        return {
            (step["op"], step["urn"].rpartition("::")[2])
            for step in steps
            if step["type"].startswith(type_prefix) and step["op"] not in {"same", "refresh"}
        }

    def wait_for(self, text: str) -> None:
        """Waits for a message or status line that holds the text, in any letter case."""

        def shown() -> bool:
            ended = self.process.poll() is not None
            found = any(text.lower() in each["message"].lower() for each in self.messages())
            assert found or not ended, f"pulumi ended without showing {text!r}:\n{self.output}"
            return found

        wait_until(shown, f"pulumi to show {text!r}", timeout=180)

    def interrupt(self) -> None:
        """Ctrl-C, which a terminal sends to the whole foreground group."""
        os.killpg(self.process.pid, signal.SIGINT)

    def our_processes(self) -> list[list[str]]:
        """The command lines of our plugin's processes, and of whatever they started."""
        commands = map(processes.command_line, processes.marked(self.folder))
        return [each for each in commands if each and not NOT_OURS.fullmatch(Path(each[0]).name)]

    def finish(
        self, *, fails: bool = False, alone: bool = True, timeout: float = 400
    ) -> "Operation":
        """Waits for the end, and asserts the outcome and that nothing of ours is left.

        Pass `alone=False` while another operation on the stack still needs the sockets.
        """
        self.process.wait(timeout=timeout)
        assert (self.process.returncode != 0) == fails, self.output
        wait_until(lambda: not self.our_processes(), "the plugin's processes to end", timeout=10)
        processes.send(processes.marked(self.folder), signal.SIGKILL)
        if alone:
            left = [each.parent for each in self._stack.sockets() if each.parent.exists()]
            assert not left, f"socket folders are left: {left}"
        return self


def _shortcuts(program: Path) -> dict[str, str]:
    variables = key_service.variables() | {
        "PULUMI_NODEJS_TRANSPILE_ONLY": "true",  # `make lint` checks the examples' types
        "GOGC": "400",
    }
    options = []
    if NODE_SNAPSHOT.exists():
        options += [f'--snapshot-blob "{NODE_SNAPSHOT}"']
        # Code that was compiled with one snapshot is of no use with another.
        variables["NODE_COMPILE_CACHE"] = str(NODE_SNAPSHOT.with_suffix(".cache"))
    if "typescript: false" in (program / "Pulumi.yaml").read_text():
        preload = Path(__file__).with_name("plain-javascript.js")
        options += [f'--require "{preload}" --max-semi-space-size=64 --v8-pool-size=0']
    return variables | {"NODE_OPTIONS": " ".join(options)}


def _install_plugins(home: Path) -> None:
    """Lays the plugins out as `pulumi plugin install` does, at the versions the SDKs ask for."""
    for name, package, binary in (
        ("ssh", "pulumi-ssh", plugin_binary()),
        ("docker", "@pulumi/docker", tool("pulumi-resource-docker")),
    ):
        version = json.loads((NODE_MODULES / package / "package.json").read_text())["version"]
        folder = home / f".pulumi/plugins/resource-{name}-v{version}"
        folder.mkdir(parents=True)
        (folder / f"pulumi-resource-{name}").symlink_to(binary)
    install_language_host(home / ".pulumi", "yaml")


def install_language_host(pulumi_home: Path, language: str) -> None:
    """For YAML and Java, whose hosts the CLI does not look for beside itself. Any version does."""
    host = pulumi_home / f"plugins/language-{language}-v1.0.0/pulumi-language-{language}"
    host.parent.mkdir(parents=True)
    host.symlink_to(BIN / host.name)
