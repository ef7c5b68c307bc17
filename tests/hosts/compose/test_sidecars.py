"""A container that uses the network of another, its owner, has that network after a release."""

import pytest
from lab import PluginError
from lab.compose import service
from lab.hints import Hint

FAILING = service(healthcheck=None, command=["sh", "-c", "exit 1"])
OWNER = service(network_mode=None, networks=["back"])
WENT_BACK = "the earlier release runs again"


def has_a_network(shop, container="shop-side-1"):
    return "eth" in shop.read(container, "/proc/net/dev")


def test_a_sidecar_keeps_a_network_when_its_owner_is_made_again(shop):
    def write(back, **more):
        sidecars = {
            "side": service(network_mode="service:db"),
            "by-name": service(network_mode="container:vpn"),
        }
        db = OWNER | {"container_name": "vpn"}
        shop.write({"db": db} | sidecars | more, networks={"back": back})

    write(None)
    project = shop.create()
    write({"internal": True}, failing=FAILING)
    with pytest.raises(PluginError, match=WENT_BACK):
        shop.update(project)
    assert has_a_network(shop) and has_a_network(shop, "shop-by-name-1")
    shop.add_image("two", "app:one")
    write({"internal": True})
    project, starts = shop.update(project), shop.starts()
    assert has_a_network(shop) and has_a_network(shop, "shop-by-name-1")
    shop.update(project, triggers=[1])
    assert shop.starts() == starts


def test_a_refresh_sees_a_lost_network_and_the_next_release_brings_it_back(old_shop):
    shop, run = old_shop, old_shop.machine.sandbox.run
    starting = ["docker", "run", "--detach", "--name", "vpn", "--network", "outside", "app:one"]
    run("docker", "network", "create", "outside")
    run(*starting)
    owners = {"side": "service:db", "last": "service:side", "guest": "container:vpn"}
    sidecars = {name: service(network_mode=owner) for name, owner in owners.items()}
    shop.write({"db": OWNER} | sidecars, networks={"back": None})
    project = shop.create()
    for commands in [
        [["docker", "stop", "shop-db-1"]],
        [["docker", "restart", "shop-db-1"]],
        [["docker", "rm", "--force", "vpn"], starting],
    ]:
        for command in commands:
            run(*command)
        project = shop.refresh(project)
        assert shop.changes(project)
        project = shop.update(project)
        assert [name for name in owners if not has_a_network(shop, f"shop-{name}-1")] == []
    assert shop.changes(shop.refresh(project)) == []

    run("docker", "stop", "vpn")
    starts = shop.starts()
    message = Hint("start that container").is_raised_by(shop.update, project, triggers=[1])
    assert "the service guest uses the network of the container vpn" in message
    assert shop.starts() == starts
    run("docker", "start", "vpn")
    shop.update(project, triggers=[1])
    assert has_a_network(shop, "shop-guest-1")


def test_a_sidecar_whose_owner_was_stopped_or_gone_does_not_hold_up_going_back(old_shop):
    shop, services = old_shop, {"db": OWNER, "side": service(network_mode="service:db")}
    shop.write(services | {"web": service()}, networks={"back": None})
    project = shop.create()
    shop.machine.sandbox.run("docker", "stop", "shop-db-1")
    shop.write(services | {"web": FAILING}, networks={"back": None})
    with pytest.raises(PluginError, match=WENT_BACK):
        shop.update(project)
    assert shop.running() == {"shop-side-1": "one", "shop-web-1": "one"}
    shop.machine.sandbox.run("docker", "rm", "shop-db-1")
    with pytest.raises(PluginError, match=WENT_BACK):
        shop.update(project)
    assert shop.running() == {"shop-web-1": "one"}


def test_a_failed_takeover_leaves_an_unchanged_sidecar_alone(shop):
    services = {
        "db": OWNER | {"container_name": "vpn"},
        "side": service(network_mode="container:vpn", depends_on=["db"]),
    }
    shop.write(services, networks={"back": None})
    by_hand = ["--file", shop.source / "compose.yaml", "--project-name", "shop", "up", "--wait"]
    shop.machine.sandbox.run("docker", "compose", *by_hand)
    starts = shop.starts()
    shop.write(services | {"failing": FAILING}, networks={"back": None})
    with pytest.raises(PluginError, match=WENT_BACK):
        shop.create(project="shop")
    assert shop.starts() == starts
