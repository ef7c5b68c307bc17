"""Someone with a project outside the checkout, who has only the files that we ship."""

import json
import os
import subprocess
import tomllib

from lab import Stack
from lab.stack import install_language_host
from lab.tools import NODE_MODULES, REPOSITORY, SEARCH_PATH, LabError, tool

VERSION = tomllib.loads((REPOSITORY / "Cargo.toml").read_text())["workspace"]["package"]["version"]


def built(path, target):
    """Something that a make target leaves in the checkout."""
    found = sorted(REPOSITORY.glob(path))
    if not found:
        raise LabError(f"{path} is missing: run `make {target}`")
    return found[0]


def run(*command, cwd=None, environment=None):
    """The output of a command that must succeed."""
    done = subprocess.run(
        command, cwd=cwd, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


class Project(Stack):
    """A stack whose operations share one PULUMI_HOME, at first with only the Docker plugin."""

    takes_shortcuts = False

    def __init__(self, lab, program, cloud=None):
        folder = lab.folder("project")
        self.pulumi_home = folder / "pulumi-home"
        attached = {"PULUMI_DEBUG_PROVIDERS": f"cloud:{cloud.port}"} if cloud else {}
        super().__init__(folder, REPOSITORY / program, attached)
        (self.project / "node_modules").unlink()
        package = json.loads((NODE_MODULES / "@pulumi/docker/package.json").read_text())
        self.add_docker_plugin(package["version"])
        for language in ("yaml", "java"):
            install_language_host(self.pulumi_home, language)

    def add_docker_plugin(self, version):
        plugin = self.pulumi_home / f"plugins/resource-docker-v{version}/pulumi-resource-docker"
        plugin.parent.mkdir(parents=True)
        plugin.symlink_to(tool(plugin.name))

    def link_packages(self, *names):
        """Writes a package.json in which links to the pinned packages stand in for the registry."""
        names = ("@pulumi/pulumi", "@pulumi/docker", "@types/node", *names)
        links = {name: f"file:{NODE_MODULES / name}" for name in names}
        (self.project / "package.json").write_text(json.dumps({"dependencies": links}))

    def start(self, *args, environment=None, **options):
        shared = {"PULUMI_HOME": str(self.pulumi_home)}
        return super().start(*args, environment=shared | (environment or {}), **options)

    def shell(self, command, *, cwd=None, first_on_path=(), **variables):
        """Runs a command as typed, by default in the project. npm and pip ask no registry."""
        path = [*first_on_path, SEARCH_PATH, os.environ["PATH"]]
        own = {
            "PATH": ":".join(map(str, path)),
            "PULUMI_HOME": str(self.pulumi_home),
            "npm_config_offline": "true",
            "npm_config_cache": str(self.folder / "npm-cache"),
            "npm_config_ignore_scripts": "true",
            "npm_config_audit": "false",
            "npm_config_update_notifier": "false",
            "PIP_NO_INDEX": "1",
        }
        # Without the settings of the make that runs these tests.
        outer = {name: text for name, text in os.environ.items() if not name.startswith("MAKE")}
        environment = outer | self.environment | own | variables
        return run("bash", "-ec", command, cwd=cwd or self.project, environment=environment)
