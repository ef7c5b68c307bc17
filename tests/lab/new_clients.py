"""Today's `docker` command, and something for it to build."""

import subprocess

from .images import LIBRARY
from .tools import tool

DOCKERFILE = """FROM scratch
COPY busybox /bin/busybox
COPY library /library
COPY version /version
HEALTHCHECK --interval=1h CMD ["/bin/busybox", "true"]
CMD ["/bin/busybox", "{}", "{}"]
"""


def docker(environment, *arguments, cwd=None):
    command = ["docker", *map(str, arguments)]
    done = subprocess.run(
        command, env=environment, cwd=cwd, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def build(lab, environment, version, *options, command=("cat", "/version")):
    """Makes `app:dev` with buildx. Only its last layer depends on `version`."""
    context = lab.root / "context"
    if not context.exists():
        context.mkdir()
        subprocess.run([tool("cp"), tool("busybox"), context], check=True)
        (context / "library").write_bytes(LIBRARY)
    (context / "Dockerfile").write_text(DOCKERFILE.format(*command))
    (context / "version").write_text(version)
    docker(environment, "buildx", "build", "--load", "--tag=app:dev", *options, context)
