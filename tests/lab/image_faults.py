"""Faults that an image copy has to survive with every kind of daemon."""

import random

from .dockerd import DATA_ROOT
from .images import (
    LIBRARY,
    Shipping,
    app_layers,
    images_on,
    load_image,
    losing_an_image,
    output_of,
    tar_of,
)
from .machine import Machine
from .relay import Relay


def copy_after_a_wrong_guess(shipping: Shipping) -> None:
    """The host loses the lower layers between the look at them and the load."""
    host, relay = shipping.host, Relay(shipping.lab, shipping.host)
    shipping.build("base", "base:1")
    shipping.create(image="base:1")
    shipping.build("whole")
    carried = relay.count_next()
    shipping.create(docker=losing_an_image(host, "base:1"), connection=relay.connection())
    assert "sending every layer" in shipping.plugin.engine.messages("DEBUG")
    assert len(LIBRARY) < carried[0] < 2 * len(LIBRARY)
    assert (images_on(host.docker), output_of(host.docker, "app:dev")) == (["app:dev"], "whole")


def build_a_large_one(shipping: Shipping, version: str) -> None:
    """It has one layer more than `Shipping.build` gives, of 24 MB that do not compress."""
    more = tar_of({"more": random.Random(2).randbytes(8 * len(LIBRARY))})
    load_image(shipping.local, "app:dev", [*app_layers(version), more])


def set_disk_size(machine: Machine, megabytes: int) -> None:
    """The first call must come before the daemon's first start."""
    is_new = not machine.sandbox.path(DATA_ROOT).exists()
    machine.sandbox.path(DATA_ROOT).mkdir(exist_ok=True)
    options = f"size={megabytes}m" if is_new else f"remount,size={megabytes}m"
    machine.sandbox.run("mount", "-t", "tmpfs", "-o", options, "tmpfs", DATA_ROOT)
