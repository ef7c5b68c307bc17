"""The files that `make dist` builds."""

import json
import re
import subprocess
import tarfile
import tomllib
import zipfile

import pytest
from google.protobuf.empty_pb2 import Empty
from lab.tools import REPOSITORY, plugin_binary
from outside import VERSION, built, run

pytestmark = pytest.mark.release

SCRIPTS = REPOSITORY / "tools/dist"


def unpack(archive, folder):
    if archive.suffix == ".whl":
        with zipfile.ZipFile(archive) as wheel:
            wheel.extractall(folder)
    else:
        run("tar", "-xzf", archive, "-C", folder)


def read_json(path):
    return json.loads(path.read_text())


def test_one_version_drives_the_binary_the_schema_and_the_sdks(plugin, tmp_path):
    for pattern in ("pulumi-resource-ssh-*", "*.tgz", "*.whl", "pulumi-ssh-go-*"):
        unpack(built(f"dist/{pattern}", "dist"), tmp_path)
    sdk = REPOSITORY / "sdk"
    pyproject = tomllib.loads((sdk / "python/pyproject.toml").read_text())
    versions = {
        "the engine is told": plugin.call("GetPluginInfo", Empty()).version,
        "--version": run(tmp_path / "pulumi-resource-ssh", "--version").split()[-1],
        "version.sh": run(SCRIPTS / "version.sh").strip(),
        "java": (sdk / "java/src/main/resources/com/pulumi/ssh/version.txt").read_text(),
        "pyproject": pyproject["project"]["version"],
    }
    for file in (
        REPOSITORY / "schema.json",
        sdk / "nodejs/package.json",
        sdk / "python/pulumi_ssh/pulumi-plugin.json",
        sdk / "go/ssh/pulumi-plugin.json",
        sdk / "dotnet/pulumi-plugin.json",
        tmp_path / "package/package.json",
        tmp_path / "pulumi_ssh/pulumi-plugin.json",
        tmp_path / "pulumi-ssh-go/ssh/pulumi-plugin.json",
    ):
        versions[str(file)] = read_json(file)["version"]
    assert versions == dict.fromkeys(versions, VERSION)


def test_the_checksums_cover_every_archive():
    checksums = built(f"dist/pulumi-ssh_{VERSION}_checksums.txt", "dist")
    verified = run("sha256sum", "--check", "--strict", checksums, cwd=checksums.parent)
    plugin, *sdks = sorted(re.findall(r"^(.+): OK$", verified, re.MULTILINE))
    assert re.fullmatch(rf"pulumi-resource-ssh-v{VERSION}-linux-(amd|arm)64\.tar\.gz", plugin)
    assert sdks == [
        f"pulumi-ssh-{VERSION}.tgz",
        f"pulumi-ssh-go-{VERSION}.tar.gz",
        f"pulumi_ssh-{VERSION}-py3-none-any.whl",
    ]


@pytest.mark.parametrize(
    ("triple", "platform", "suffix"),
    [
        ("x86_64-unknown-linux-musl", "linux-amd64", ""),
        ("aarch64-unknown-linux-gnu", "linux-arm64", ""),
        ("x86_64-apple-darwin", "darwin-amd64", ""),
        ("aarch64-apple-darwin", "darwin-arm64", ""),
        ("x86_64-pc-windows-msvc", "windows-amd64", ".exe"),
        ("aarch64-pc-windows-msvc", "windows-arm64", ".exe"),
    ],
)
def test_each_platform_gets_pulumis_names(tmp_path, triple, platform, suffix):
    (tmp_path / f"built{suffix}").write_text("a plugin")
    run(SCRIPTS / "plugin.sh", triple, "built", "with space", cwd=tmp_path)
    name = f"pulumi-resource-ssh-v{VERSION}-{platform}.tar.gz"
    with tarfile.open(tmp_path / "with space" / name) as archive:
        assert archive.getnames() == [f"pulumi-resource-ssh{suffix}", "LICENSE"]
        assert archive.getmembers()[0].mode == 0o755


@pytest.mark.parametrize("triple", ["riscv64gc-unknown-linux-gnu", "x86_64-unknown-freebsd"])
def test_a_platform_without_pulumi_is_refused(tmp_path, triple):
    command = [SCRIPTS / "plugin.sh", triple, plugin_binary(), tmp_path]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1
    assert triple in done.stderr
    assert not any(tmp_path.iterdir())


def test_the_packed_sdks_follow_the_plugins_schema_and_not_the_committed_one(tmp_path):
    # A release's schema, without compiling the plugin a second time.
    schema = read_json(REPOSITORY / "schema.json")
    schema["pluginDownloadURL"] = server = "github://api.github.com/OWNER/NAME"
    schema["language"]["go"]["importBasePath"] = "github.com/OWNER/NAME/sdk/go/ssh"
    (tmp_path / "schema.json").write_text(json.dumps(schema))
    plugin = tmp_path / "plugin"
    plugin.write_text("#!/bin/sh\ncat schema.json\n")
    plugin.chmod(0o755)

    run(SCRIPTS / "sdks.sh", plugin, "dist", cwd=tmp_path)

    for archive in (tmp_path / "dist").iterdir():
        unpack(archive, tmp_path)
    assert read_json(tmp_path / "package/package.json")["pulumi"]["server"] == server
    assert read_json(tmp_path / "pulumi_ssh/pulumi-plugin.json")["server"] == server
    assert read_json(tmp_path / "pulumi-ssh-go/ssh/pulumi-plugin.json")["server"] == server
    go_mod = (tmp_path / "pulumi-ssh-go/go.mod").read_text()
    assert go_mod.startswith("module github.com/OWNER/NAME/sdk/go\n")
