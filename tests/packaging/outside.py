"""Someone with a project outside the checkout, who has only the files that we ship."""

import json
import os
import re
import subprocess
import tomllib

from lab import Stack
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

    def __init__(self, lab, language):
        folder = lab.folder("project")
        self.pulumi_home = folder / "pulumi-home"
        super().__init__(folder, REPOSITORY / "tests/packaging/programs" / language, {})
        (self.project / "node_modules").unlink()
        docker = json.loads((NODE_MODULES / "@pulumi/docker/package.json").read_text())["version"]
        plugin = self.pulumi_home / f"plugins/resource-docker-v{docker}/pulumi-resource-docker"
        plugin.parent.mkdir(parents=True)
        plugin.symlink_to(tool(plugin.name))

    def start(self, *args, environment=None, **options):
        shared = {"PULUMI_HOME": str(self.pulumi_home)}
        return super().start(*args, environment=shared | (environment or {}), **options)

    def make_install(self):
        """Runs `make install` on dist/ as it is. Returns each language's printed command."""
        built("dist/pulumi-resource-ssh-*", "dist")
        home = {"HOME": str(self.folder), "PULUMI_HOME": str(self.pulumi_home)}
        environment = self.environment | home | {"PATH": f"{SEARCH_PATH}:{os.environ['PATH']}"}
        printed = run("make", "--old-file=dist", "install", cwd=REPOSITORY, environment=environment)
        return dict(re.findall(r"^  (\w+): +(.+)$", printed, re.MULTILINE))

    def shell(self, command, **variables):
        """Runs a command in the project's folder, as typed there. No registry is asked."""
        offline = {
            "npm_config_offline": "true",
            "npm_config_cache": str(self.folder / "npm-cache"),
            "npm_config_ignore_scripts": "true",
            "npm_config_audit": "false",
            "npm_config_update_notifier": "false",
            "PIP_NO_INDEX": "1",
            "GOPROXY": "off",
        }
        environment = os.environ | {"PATH": SEARCH_PATH} | offline | variables
        return run("bash", "-ec", command, cwd=self.project, environment=environment)
