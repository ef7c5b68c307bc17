"""A network gets the settings that the compose file has, though an old Compose ignores them."""

import pytest
from lab import PluginError
from lab.compose import service
from lab.hints import Hint

FAILING = service(healthcheck=None, command=["sh", "-c", "exit 1"])


def write(shop, back, **more):
    db = service(network_mode=None, networks=["default", "back"], volumes=["/anonymous"])
    shop.write({"db": db, "web": service(network_mode=None)} | more, networks={"back": back})


def test_new_settings_of_a_network_are_applied_and_go_back(shop):
    def facts(name="shop_back"):
        assert shop.read("shop-db-1", "/anonymous/x") == "1\n"
        assert shop.starts()["shop-web-1"] == web
        assert set(shop.containers()["shop-db-1"]["NetworkSettings"]["Networks"]) == {
            "shop_default",
            name,
        }
        network = shop.docker.get(f"/networks/{name}")
        return network["Internal"], network["Labels"].get("tier"), len(network["Containers"])

    write(shop, None)
    project = shop.create()
    shop.machine.sandbox.run("docker", "exec", "shop-db-1", "sh", "-c", "echo 1 >/anonymous/x")
    web, closed = shop.starts()["shop-web-1"], {"internal": True, "labels": ["tier=data"]}
    write(shop, closed)
    project = shop.update(project)
    assert facts() == (True, "data", 1)
    starts = shop.starts()
    project = shop.update(project, triggers=[1])
    assert shop.starts() == starts

    refused = {"ipam": {"config": [{"subnet": "10.9.0.0/24", "gateway": "10.8.0.1"}]}}
    for back, more in [(None, {"failing": FAILING}), (refused, {})]:
        write(shop, back, **more)
        with pytest.raises(PluginError, match="the earlier release runs again"):
            shop.update(project)
        assert facts() == (True, "data", 1)

    write(shop, {"name": "renamed"})
    shop.update(project)
    assert facts("renamed") == (False, None, 1)


def test_a_named_network_stays_with_a_renamed_project_and_is_not_taken_by_another(old_shop):
    def is_internal():
        return shop.docker.get("/networks/fixed")["Internal"]

    shop = old_shop
    write(shop, {"name": "fixed"})
    project = shop.create()
    write(shop, {"name": "fixed", "internal": True})
    project = shop.update(project, project="store")
    assert is_internal()
    project = shop.update(project, project="market")
    write(shop, {"name": "fixed"})
    shop.update(project)
    assert not is_internal()

    write(shop, {"name": "fixed", "internal": True})
    shop.create("other", path=shop.path.with_name("other"))
    assert not is_internal()


def test_a_network_is_not_taken_from_the_container_of_another(old_shop):
    shop, run = old_shop, old_shop.machine.sandbox.run
    write(shop, None)
    project = shop.create()
    run("docker", "create", "--name", "guest", "--network", "shop_back", "app:one")
    starts = shop.starts()
    write(shop, {"internal": True})
    message = Hint("take that container off with").is_raised_by(shop.update, project)
    assert "the network shop_back has to be made again" in message
    assert "the container guest is on it" in message
    assert shop.starts() == starts

    run("docker", "network", "disconnect", "shop_back", "guest")
    shop.update(project)
    assert shop.docker.get("/networks/shop_back")["Internal"]


def test_the_network_of_a_failed_release_gives_its_addresses_back(old_shop):
    def write(subnets, **more):
        networks = {
            name: {"ipam": {"config": [{"subnet": each}]}} for name, each in subnets.items()
        }
        db = service(network_mode=None, networks=list(subnets))
        shop.write({"db": db} | more, networks=networks)

    shop = old_shop
    write({"back": "10.9.0.0/24"})
    project = shop.create()
    write({"back": "10.10.0.0/24", "front": "10.9.0.0/24"}, failing=FAILING)
    with pytest.raises(PluginError, match="the earlier release runs again"):
        shop.update(project)
    assert shop.running() == {"shop-db-1": "one"}
    assert "shop_front" not in [each["Name"] for each in shop.docker.get("/networks")]


def test_going_back_removes_the_networks_that_the_release_made_and_no_other(old_shop):
    def write(**more):
        joining = {name: service(network_mode=None, networks=[name]) for name in ("back", "shared")}
        joining["shared"]["profiles"] = ["proxy"]
        networks = {"back": {"name": "fixed"}, "shared": None, "front": None}
        volumes = {"x": {"external": True}}
        shop.write(joining | more, networks=networks, volumes=volumes if "new" in more else {})

    def networks():
        return {each["Name"]: each["Id"] for each in shop.docker.get("/networks")}

    shop = old_shop
    write()
    project, before = shop.update(shop.create(profiles=["proxy"]), profiles=None), networks()
    assert "shop_shared" in before
    never_made = service(network_mode=None, networks=["front"], volumes=["x:/x"])
    failing = {"failing": FAILING}
    for more, changes in [
        ({"new": never_made}, {}),
        (failing, {}),
        (failing, {"project": "store"}),
    ]:
        write(**more)
        with pytest.raises(PluginError, match=r"could not create|ended with status 1"):
            shop.update(project, **changes)
        assert networks() == before
