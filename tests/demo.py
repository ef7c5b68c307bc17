"""`make demo`: runs examples/docker-typescript against a local host that boots late."""

import sys
import time

from lab import Lab, Machine, Operation, Stack
from lab.tools import LabError

# Long enough to read each status line.
PAUSE_SECONDS = 3


def say(text: str) -> None:
    print(f"\n==> {text}", flush=True)


def boot_slowly(host: Machine, up: Operation) -> None:
    """Brings up each part of the host only after the display has said that it is missing."""
    for complaint, remedy in [
        ("refused", host.sshd.start),
        ("Docker command was not found", host.docker.start),
        ("until.command", lambda: host.docker.create_network("backend")),
    ]:
        up.wait_for(complaint)
        time.sleep(PAUSE_SECONDS)
        remedy()


def configure(lab: Lab, host: Machine) -> Stack:
    stack = lab.stack("examples/docker-typescript")
    plain = ["--plaintext", f"host={host.address}", "--plaintext", f"port={host.port}"]
    stack.run("config", "set-all", *plain)
    stack.start("config", "set", "--secret", "privateKey", stdin=host.key.path).finish()
    return stack


def show_containers(host: Machine) -> None:
    say("docker ps, on the host")
    listing = host.ssh("docker ps --all --format 'table {{.Names}}\t{{.State}}\t{{.Networks}}'")
    print(listing.stdout + listing.stderr, end="", flush=True)


def check_docker(lab: Lab) -> None:
    """Finds out now, not in the middle of the display, whether containers can run here."""
    trial = lab.machine(docker=True)
    ran = trial.ssh("docker run --rm --network none busybox true")
    if ran.returncode != 0:
        raise LabError(f"Docker cannot run a container here: {ran.stderr}")
    trial.destroy()


def demonstrate() -> None:
    with Lab() as lab:
        check_docker(lab)
        host = lab.machine(sshd=False)
        stack = configure(lab, host)

        say(f"The host {host.address}:{host.port} refuses connections.")
        print("    During the update it gets sshd, then Docker, then the network 'backend'.")
        say("pulumi up")
        up = stack.start("up", show=True)
        boot_slowly(host, up)
        up.finish()
        show_containers(host)

        for command in ("refresh", "destroy"):
            say(f"pulumi {command}, which does not run the program")
            stack.start(command, "--skip-preview", show=True).finish()
        show_containers(host)
    say("Done. The host and the stack are removed.")


def main() -> int:
    try:
        demonstrate()
    except LabError as error:
        print(f"The demo cannot run: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
