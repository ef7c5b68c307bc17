"""Seeded sequences of replacements, failures, edits and retries on the real engine.

PULUMI_SSH_TEST_SEEDS asks for a longer run, as in `PULUMI_SSH_TEST_SEEDS=40`.
"""

import os
import random

import pytest
from lab.application import assert_settled, machines_stack
from lab.cloud import DataDisk

pytestmark = [pytest.mark.cli, pytest.mark.scenario, pytest.mark.long]

SEEDS = range(int(os.environ.get("PULUMI_SSH_TEST_SEEDS", "3")))
RUNS = 9
ADDRESSES = ["socket", "tls", "tls on a fixed port"]
GATES = ["provider", "network", "volume", "container"]
FAILURES = ["create", "wait", *GATES, "delete"]
RECOVER = ["--refresh", "--run-program"]
FLAGS = [[], [], ["--refresh"], RECOVER, ["--continue-on-error"]]


def toggle(items, item):
    items.remove(item) if item in items else items.append(item)


def toggle_option(app, kind, name, value):
    options = app["options"].setdefault(kind, {})
    if options.pop(name, None) is None:
        options[name] = value


def edit(app, pick):
    """Changes the program in a way that asks for no volume on the disk to be deleted."""
    kinds = ["image", "network", "volume", "spareVolume", "container"]
    pick(
        [
            lambda: toggle(app["containers"], pick(["web", "worker", "cron"])),
            lambda: toggle(app["containers"], pick(["web", "worker", "cron"])),
            lambda: toggle_option(app, pick(kinds), "deleteBeforeReplace", value=True),
            lambda: toggle_option(app, pick(kinds[2:4]), "replacementTrigger", "own"),
        ]
    )()


@pytest.mark.timeout(900)
@pytest.mark.parametrize("seed", SEEDS)
def test_no_data_is_lost_and_a_green_up_runs_the_program(lab, cloud, seed):
    choices, disk = random.Random(seed), DataDisk(lab, "data", "backups")
    pick, address = choices.choice, ADDRESSES[seed % len(ADDRESSES)]
    tunnel = {"timeoutSeconds": 0, "reconnectSeconds": 1}
    tunnel |= {} if address == "socket" else {"docker": {"listen": "tcp"}}
    tunnel |= {"localPort": 18000 + seed % 1000} if "fixed" in address else {}
    app = {
        "vm": {"image": 0},
        "tunnel": tunnel,
        "gate": "true",
        "keepImage": pick([True, False]),
        "containers": ["web", "worker"],
        "spareVolumes": ["backups"],
        "options": {"container": pick([{}, {"replacementTrigger": "own"}])},
    }
    cloud.boot = disk.boot
    stack = machines_stack(lab, cloud, apps={"app": app})
    stack.run("up", "--skip-preview")
    is_settled = True

    for run in range(RUNS):
        if choices.random() < (0.9 if is_settled else 0.25):
            app["vm"] = {"image": run + 1, "deleteFirst": pick([True, False])}
        for _ in range(pick([0, 1, 2])):
            edit(app, pick)
        failure = pick(FAILURES) if run < RUNS - 1 and choices.random() < 0.6 else None
        app |= {"gate": "false", "gated": failure} if failure in GATES else {"gate": "true"}
        cloud.refuses = {failure}
        cloud.boot = (
            (lambda machine: disk.boot(machine, sshd=False)) if failure == "wait" else disk.boot
        )
        # The engine panics when `--continue-on-error` makes it skip any provider.
        flags = [
            *pick(FLAGS[:-1] if failure == "provider" else FLAGS),
            *pick([[], ["--skip-preview"]]),
        ]
        print(f"run {run}: {flags}, failure at {failure}, {app}")

        up = stack.start("up", *flags)
        is_settled = up.process.wait() == 0
        up.finish(fails=not is_settled)
        disk.assert_whole()
        cloud.start_every_sshd()
        if not is_settled and failure is None:
            # `--refresh` logs in to the host in state, which may have been deleted first.
            assert "--refresh" in flags, up.output
            assert "pulumi up --refresh --run-program" in up.output
            is_settled = bool(stack.run("up", *RECOVER))
            disk.assert_whole()
        if is_settled:
            assert_settled(stack, cloud.vm("app"), *app["containers"])
            assert cloud.vm("app").docker.volumes() == {"data", "backups"}
            assert len(cloud.machines()) == 1

    stack.run("up", "--expect-no-changes", "--skip-preview")
