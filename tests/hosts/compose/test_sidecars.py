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


def test_going_back_restores_a_sidecar_whose_owner_was_stopped_or_gone(shop):
    def write(web, image="app:one", volume="/data"):
        owners = {"side": "service:db", "by-name": "container:shop-db-1", "guest": "container:vpn"}
        sidecars = {
            name: service(image, network_mode=owner, volumes=[volume])
            for name, owner in owners.items()
        }
        shop.write({"db": OWNER, "web": web} | sidecars, networks={"back": None})

    def images_and_volumes():
        return {
            name: (
                each["Image"],
                [(mount["Name"], mount["Destination"]) for mount in each["Mounts"]],
            )
            for name, each in shop.containers().items()
        }

    run = shop.machine.sandbox.run
    starting = ["docker", "run", "--detach", "--name", "vpn", "--network", "outside", "app:one"]
    run("docker", "network", "create", "outside")
    run(*starting)
    shop.add_image("two")
    write(service())
    project = shop.create()
    run("docker", "stop", "shop-db-1")
    write(FAILING)
    with pytest.raises(PluginError, match=WENT_BACK):
        shop.update(project)
    running = ["vpn", "shop-side-1", "shop-by-name-1", "shop-guest-1", "shop-web-1"]
    assert shop.running() == dict.fromkeys(running, "one")

    run("docker", "rm", "--force", "shop-db-1", "vpn")
    run(*starting)
    before = images_and_volumes()
    write(FAILING, "app:two", "/moved")
    with pytest.raises(PluginError, match=WENT_BACK):
        shop.update(project)
    assert images_and_volumes() == before
    assert shop.running() == dict.fromkeys(["vpn", "shop-guest-1", "shop-web-1"], "one")
    assert has_a_network(shop, "shop-guest-1")


def test_a_sidecar_follows_the_name_of_its_owner_to_another_service_or_replica(shop):
    def write(owner, **more):
        services = {
            owner: OWNER | {"container_name": "vpn"},
            "side": service(network_mode="container:vpn"),
            "db": OWNER | {"deploy": {"replicas": 2}},
            "second": service(network_mode="container:shop-db-2"),
        }
        shop.write(services | more, networks={"back": None})

    def owner_of(container):
        named = shop.containers()[container]["HostConfig"]["NetworkMode"].removeprefix("container:")
        return shop.docker.get(f"/containers/{named}/json")["Config"]["Labels"]

    write("old")
    project = shop.create()
    assert owner_of("shop-second-1")["com.docker.compose.container-number"] == "2"
    write("new", failing=FAILING)
    with pytest.raises(PluginError, match=f"(?s)failing ended with status 1.*{WENT_BACK}"):
        shop.update(project)
    assert owner_of("shop-side-1")["com.docker.compose.service"] == "old" and has_a_network(shop)
    write("new")
    shop.update(project)
    assert owner_of("shop-side-1")["com.docker.compose.service"] == "new" and has_a_network(shop)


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
