"""Seeded sequences of replacements, failures, edits and retries on the real engine.

PULUMI_SSH_TEST_SEEDS asks for a longer run, as in `PULUMI_SSH_TEST_SEEDS=40`.
"""

import functools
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
VOLUMES = ["volume", "spareVolume"]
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
    kinds = ["image", "network", *VOLUMES, "container"]
    pick(
        [
            lambda: toggle(app["containers"], pick(["web", "worker", "cron"])),
            lambda: toggle(app["containers"], pick(["web", "worker", "cron"])),
            lambda: toggle_option(app, pick(kinds), "deleteBeforeReplace", value=True),
            lambda: toggle_option(app, pick(VOLUMES), "replacementTrigger", "own"),
        ]
    )()


def replace_vm(app, cloud, pick, run):
    """Returns whether the VM has gone behind Pulumi's back."""
    way = pick(["image"] * 4 + ["another resource", "lost"])
    if way == "image":
        app["vm"] = {"image": run + 1, "deleteFirst": pick([True, False])}
    elif way == "another resource":
        app["vmName"] = f"vm-{run}"
    elif len(cloud.machines()) == 1:
        cloud.lose(cloud.name_of(*cloud.machines()))
    return not cloud.machines()


def new_app(seed, pick):
    address = ADDRESSES[seed % len(ADDRESSES)]
    tunnel = {"timeoutSeconds": 0, "reconnectSeconds": 1}
    tunnel |= {} if address == "socket" else {"docker": {"listen": "tcp"}}
    tunnel |= {"localPort": 18000 + seed % 1000} if "fixed" in address else {}
    return {
        "vmName": "app",
        "vm": {"image": 0},
        "tunnel": tunnel,
        "gate": "true",
        "keepImage": pick([True, False]),
        "containers": ["web", "worker"],
        "spareVolumes": ["backups"],
        "options": {"container": pick([{}, {"replacementTrigger": "own"}])},
    }


def flags_that_it_asks_for(up, flags, had_volume_trigger):
    """Of a run that failed although nothing was made to fail."""
    if "halfway through moving" in up.output:
        assert had_volume_trigger, up.output
        return [*flags, "--refresh"]
    # `--refresh` logs in to the host in state, which may have been deleted.
    assert "--refresh" in flags, up.output
    assert "pulumi up --refresh --run-program" in up.output
    return RECOVER


@pytest.mark.timeout(900)
@pytest.mark.parametrize("seed", SEEDS)
def test_no_data_is_lost_and_a_green_up_runs_the_program(lab, cloud, seed):
    choices, disk = random.Random(seed), DataDisk(lab, "data", "backups")
    pick, cloud.boot = choices.choice, disk.boot
    app = new_app(seed, pick)
    stack = machines_stack(lab, cloud, apps={"app": app})
    stack.run("up", "--skip-preview")
    is_settled, had_volume_trigger = True, False

    for run in range(RUNS):
        is_replaced = choices.random() < (0.9 if is_settled else 0.25)
        is_lost = is_replaced and replace_vm(app, cloud, pick, run)
        for _ in range(pick([0, 1, 2])):
            edit(app, pick)
        failure = pick(FAILURES) if run < RUNS - 1 and choices.random() < 0.6 else None
        app |= {"gate": "false", "gated": failure} if failure in GATES else {"gate": "true"}
        cloud.refuses = {failure}
        cloud.boot = functools.partial(disk.boot, sshd=failure != "wait")
        # The engine panics when `--continue-on-error` makes it skip any provider.
        flags = RECOVER if is_lost else pick(FLAGS[:-1] if failure == "provider" else FLAGS)
        flags = [*flags, *pick([[], ["--skip-preview"]])]
        print(f"run {run}: {flags}, lost: {is_lost}, failure: {failure}, {app}")

        up = stack.start("up", *flags)
        is_settled = up.process.wait() == 0
        up.finish(fails=not is_settled)
        disk.assert_whole()
        cloud.start_every_sshd()
        had_volume_trigger |= any(
            "replacementTrigger" in app["options"].get(k, {}) for k in VOLUMES
        )
        if not is_settled and failure is None:
            stack.run("up", *flags_that_it_asks_for(up, flags, had_volume_trigger))
            disk.assert_whole()
            is_settled = True
        if is_settled:
            (machine,) = cloud.machines()
            assert_settled(stack, machine, *app["containers"])
            assert machine.docker.volumes() == {"data", "backups"}

    stack.run("up", "--expect-no-changes", "--skip-preview")
