"""A red `up` means that the old release runs."""

import json

import pytest
from lab import PluginError
from lab.compose import HEALTH_CHECK, KIND, REGISTRY, service
from lab.hints import Hint
from lab.journal import leftovers, settle
from lab.site import read_tree

WENT_BACK = "the earlier release runs again, with its files, variables and images"
UNTOUCHED = "no container was touched, and the files are as they were"
CRASHED = Hint("give it `depends_on` with a `condition`")
SLOW = Hint("and the `start_period` of its health check")
MOUNTS = ["./conf:/conf", "./one.conf:/one.conf"]


def test_each_bad_release_leaves_the_old_one_running_and_the_next_good_one_lands(shop):
    def write(image, text, **settings):
        web = service(image, volumes=MOUNTS, environment={"GREETING": "${GREETING}"}, **settings)
        files = {"conf/text": text, "one.conf": text, f"only-{text}/file": ""}
        shop.write({"web": web, "db": service()}, files)

    def fails(hint, **changes):
        message = hint.is_raised_by(shop.update, old, environment={"GREETING": "new"}, **changes)
        assert shop.running() == {"shop-web-1": "one", "shop-db-1": "one"}
        assert "GREETING=old" in shop.containers()["shop-web-1"]["Config"]["Env"]
        assert [shop.read("shop-web-1", each) for each in ("/conf/text", "/one.conf")] == [
            "old"
        ] * 2
        assert read_tree(shop.path) == files
        assert shop.starts()["shop-db-1"] == db
        return message

    write("app:one", "old")
    old = shop.create(environment={"GREETING": "old"})
    files, db = read_tree(shop.path), shop.starts()["shop-db-1"]
    for version in ("crashing", "sick", "two"):
        shop.add_image(version)

    write("app:crashing", "new", healthcheck=None, restart="always")
    message = fails(CRASHED)
    assert "the service web " in message
    assert "web: out of cheese" in message
    assert WENT_BACK in message

    write("app:sick", "new")
    message = fails(SLOW)
    assert "the service web is unhealthy" in message
    assert "web (health check): asked" in message

    write("app:sick", "new", healthcheck=HEALTH_CHECK | {"retries": 1000})
    assert "did not turn healthy within `healthSeconds`" in fails(SLOW, healthSeconds=2)

    starts = shop.starts()
    write("app:two", "new", no_such_setting=1)
    message = fails(Hint("mend what Compose names, and run"))
    assert "`source` has a project that Compose refuses" in message
    assert "no_such_setting" in message
    assert UNTOUCHED in message

    write("127.0.0.1:1/app:absent", "new")
    assert UNTOUCHED in fails(Hint("An image has to be on the host"))
    assert shop.starts() == starts

    write("app:two", "new")
    new = shop.update(old, environment={"GREETING": "new"})
    assert shop.running() == {"shop-web-1": "two", "shop-db-1": "one"}
    assert read_tree(shop.path) == read_tree(shop.source)

    shop.delete(new)
    shop.plugin.close()
    settle(shop.machine)
    assert (shop.containers(), shop.path.exists(), leftovers(shop.machine)) == ({}, False, [])


def test_the_earlier_image_runs_again_where_its_tag_has_moved(shop):
    shop.add_image("one", "app:dev")
    shop.docker.request("DELETE", "/images/app:one")
    shop.write({"web": service("app:dev", healthcheck=None)})
    old = shop.create()

    for version in ("crashing", "leaving"):
        moved = shop.add_image(version, "app:dev")
        with pytest.raises(PluginError, match=WENT_BACK):
            shop.update(old, triggers=[version])
        assert shop.running() == {"shop-web-1": "one"}
        assert shop.docker.get("/images/app:dev/json")["Id"] == moved

    shop.add_image("two", "app:dev")
    shop.update(old, triggers=["two"])
    assert shop.running() == {"shop-web-1": "two"}


def test_an_image_is_pulled_as_its_policy_says_and_goes_back_too(shop):
    name, run = f"{REGISTRY}/app:latest", shop.machine.sandbox.run

    def publish(version):
        """The host's own tag stays as it is."""
        status, held = shop.docker.request("GET", f"/images/{name}/json")
        shop.add_image(version, name)
        run("docker", "push", name)
        run("docker", "rmi", name)
        if status == 200:
            run("docker", "tag", json.loads(held)["Id"], name)

    shop.start_registry()
    publish("first")
    shop.write({"web": service(name), "local": service()})
    old = shop.create()
    publish("sick")
    old = shop.update(old, triggers=[1])
    assert shop.running()["shop-web-1"] == "first"

    shop.write({"web": service(name, pull_policy="always"), "local": service()})
    with pytest.raises(PluginError, match=WENT_BACK):
        shop.update(old)
    assert shop.running()["shop-web-1"] == "first"
    publish("second")
    shop.update(old)
    assert shop.running() == {"shop-web-1": "second", "shop-local-1": "one"}


def test_an_image_that_the_host_builds_goes_back_too(shop):
    def write(version):
        dockerfile = "FROM app:one\nCOPY . /context\nCOPY version /version\n"
        files = {"web/Dockerfile": dockerfile, "web/version": version}
        web = service(None, build={"context": "web", "network": "none"})
        shop.write({"web": web, "worker": service("shop-web")}, files)

    write("first")
    old = shop.create()
    write("sick")
    with pytest.raises(PluginError, match=WENT_BACK):
        shop.update(old)
    assert shop.running() == {"shop-web-1": "first", "shop-worker-1": "first"}

    write("second")
    shop.update(old)
    assert shop.running() == {"shop-web-1": "second", "shop-worker-1": "second"}
    listing = shop.machine.sandbox.run(
        "docker", "exec", "shop-web-1", "busybox", "ls", "-A", "/context"
    )
    assert listing.split() == ["Dockerfile", "version"]
    assert "pulumi-ssh" not in str([each["RepoTags"] for each in shop.docker.get("/images/json")])


def test_a_failed_first_release_leaves_no_container_and_keeps_its_volume(shop):
    shop.add_image("crashing")
    db = service(volumes=["data:/data"], network_mode=None)
    shop.write({"db": db, "web": service("app:crashing", healthcheck=None)}, volumes={"data": {}})
    with pytest.raises(PluginError, match="no container is left") as error:
        shop.create()
    assert error.value.stored is None
    shop.plugin.close()
    settle(shop.machine)
    assert (shop.containers(), shop.docker.networks(), shop.path.exists()) == ({}, set(), False)
    assert (shop.docker.volumes(), leftovers(shop.machine)) == ({"shop_data"}, [])


def test_a_migration_runs_first_and_is_not_run_again_to_go_back(shop):
    def write(image, migration):
        command = ["sh", "-c", f"trap exit TERM; echo ran >> /data/log; {migration}"]
        migrate = service(image, command=command, volumes=["data:/data"])
        after = {"migrate": {"condition": "service_completed_successfully"}}
        web = service(image, depends_on=after, volumes=["data:/data"])
        shop.write({"migrate": migrate, "web": web}, volumes={"data": {}})

    write("app:one", "true")
    old = shop.create()
    shop.add_image("two")
    write("app:two", "echo no such column; exit 4")
    message = Hint("mend what its log names, and run").is_raised_by(shop.update, old)
    assert "the service migrate ended with status 4" in message
    assert "migrate: no such column" in message

    write("app:two", "sleep 1000 & wait")
    with pytest.raises(PluginError, match="migrate did not"):
        shop.update(old, healthSeconds=3)
    assert shop.running() == {"shop-web-1": "one"}
    assert shop.read("shop-web-1", "/data/log") == "ran\n" * 3
    assert shop.changes(shop.refresh(old)) == ["source"]
    write("app:one", "true")
    assert shop.changes(shop.refresh(old)) == []


def test_a_server_that_ends_with_status_0_has_crashed_unless_it_is_declared_to_end(old_shop):
    shop = old_shop
    shop.add_image("leaving")
    shop.write({"web": service()})
    old = shop.create()
    shop.write({"web": service("app:leaving", healthcheck=None)})
    Hint("if this service is meant to end").is_raised_by(shop.update, old)
    assert shop.running() == {"shop-web-1": "one"}

    job = service("app:leaving", healthcheck=None)
    shop.write({"web": job | {"restart": "no"}, "new-job": job})
    assert shop.changes(shop.refresh(shop.update(old))) == []


def test_a_service_that_is_declared_to_end_is_waited_for_though_nothing_depends_on_it(old_shop):
    shop = old_shop
    late = service(healthcheck=None, restart="no", command=["sh", "-c", "sleep 7; exit 4"])
    shop.write({"import": late})
    with pytest.raises(PluginError, match="the service import ended with status 4"):
        shop.create()

    shop.write({"web": service(healthcheck=None, restart="no")})
    message = Hint("If it is a server, take away its").is_raised_by(shop.create, healthSeconds=2)
    assert "the service web did not finish" in message
    shop.write({"web": service(healthcheck=None)})
    shop.create(healthSeconds=2)
    assert shop.running() == {"shop-web-1": "one"}


def test_a_healthy_server_is_no_one_off_though_it_never_restarts(old_shop):
    shop = old_shop
    shop.add_image("leaving")
    ending_cleanly = ["sh", "-c", "trap 'exit 0' TERM; sleep 1000 & wait"]
    shop.write({"web": service(restart="no", command=ending_cleanly)})
    old = shop.create()
    shop.machine.sandbox.run("docker", "stop", "shop-web-1")
    old = shop.refresh(old)
    assert shop.changes(old)
    shop.write({"web": service("app:leaving", restart="no")})
    Hint("disable its health check").is_raised_by(shop.update, old)
    shop.write({"web": service("app:leaving", restart="no", healthcheck={"disable": True})})
    shop.update(old)


def test_a_server_that_has_stopped_since_its_release_is_still_no_one_off(old_shop):
    shop = old_shop
    shop.add_image("leaving")
    shop.write({"web": service(healthcheck=None)})
    old = shop.create()
    shop.machine.sandbox.run("docker", "stop", "shop-web-1")
    shop.write({"web": service("app:leaving", healthcheck=None)})
    with pytest.raises(PluginError, match="the service web ended with status 0"):
        shop.update(old)


def test_an_unchanged_one_off_that_hangs_is_stopped_on_the_way_back(old_shop):
    shop, gate = old_shop, old_shop.lab.folder("gate")
    hanging = ["sh", "-c", "trap exit TERM; [ ! -e /gate/closed ] || sleep 1000 & wait"]
    job = service(healthcheck=None, restart="no", volumes=[f"{gate}:/gate"], command=hanging)
    shop.write({"job": job})
    old = shop.create()
    (gate / "closed").touch()
    with pytest.raises(PluginError, match="the service job did not finish"):
        shop.update(old, triggers=[1], healthSeconds=3)
    assert shop.running() == {}


def test_a_service_that_leaves_comes_back_as_the_container_that_it_was(shop):
    shop.add_image("sick")
    shop.write({"web": service(container_name="front", volumes=["/anonymous"])})
    old = shop.create()
    before = shop.containers()["front"]["Id"]

    shop.write({"site": service("app:sick", container_name="front")})
    with pytest.raises(PluginError, match=WENT_BACK):
        shop.update(old)
    assert shop.docker.containers() == {"front": before}
    assert list(shop.containers()) == ["front"]

    volumes = shop.docker.volumes()
    shop.write({"site": service(container_name="front")})
    shop.update(old)
    assert [each["Id"] != before for each in shop.containers().values()] == [True]
    assert len(volumes) == 1
    assert shop.docker.volumes() == volumes


def test_the_earlier_release_gets_its_anonymous_volumes_back(shop):
    shop.add_image("sick")
    shop.write({"db": service(volumes=["/my data", "/other", "/kept"])})
    old = shop.create()
    places = ["/my data/x", "/other/x", "/kept/x"]
    for place in places:
        shop.machine.sandbox.run("docker", "exec", "shop-db-1", "sh", "-c", f"echo 1 >'{place}'")

    bad = service("app:sick", volumes=["named:/other", "/kept"])
    shop.write({"db": bad}, volumes={"named": {}})
    with pytest.raises(PluginError, match=WENT_BACK):
        shop.update(old)
    assert [shop.read("shop-db-1", place) for place in places] == ["1\n"] * 3

    shop.write({"db": service(volumes=["/my data", "/other", "/kept"], labels={"a": "b"})})
    shop.update(old)
    assert [shop.read("shop-db-1", place) for place in places] == ["1\n"] * 3


def test_networks_replicas_and_the_order_of_services_go_back_too(shop):
    def usual(**settings):
        return service(network_mode=None, **settings)

    def facts():
        network = shop.docker.get("/networks/shop_default")
        return shop.running(), network["Internal"], len(network["Containers"])

    ready = shop.lab.folder("data")
    serve = "trap 'rm -f /ready/db; exit' TERM; sleep 1000 & wait"
    check = HEALTH_CHECK | {"test": ["CMD-SHELL", "[ -e /ready/db ]"], "retries": 100}
    mount = {"volumes": [f"{ready}:/ready"]}
    db = usual(
        command=["sh", "-c", f"sleep 1; echo >/ready/db; {serve}"], healthcheck=check, **mount
    )
    needing = ["sh", "-c", "[ -e /ready/db ] || exit 5; trap exit TERM; sleep 1000 & wait"]
    web = usual(command=needing, depends_on={"db": {"condition": "service_healthy"}}, **mount)
    good = {"db": db, "web": web, "sidecar": service(network_mode="service:web"), "old": usual()}
    shop.add_image("sick")
    shop.write(good)
    old, sick = shop.create(), {"sick": service("app:sick")}
    before = facts()

    for services, top, changes in [
        (good | sick, {}, {"project": "store"}),
        ({"db": db} | sick, {"networks": {"default": {"internal": True}}}, {}),
        (good | {"old": usual(scale=3)} | sick, {}, {}),
    ]:
        shop.write(services, **top)
        with pytest.raises(PluginError, match=WENT_BACK):
            shop.update(old, **changes)
        assert (facts(), len(shop.containers())) == (before, 4)


@pytest.mark.parametrize("name", ["shop", "store"])
def test_a_failed_replacement_goes_back_to_the_resource_that_it_was_to_replace(old_shop, name):
    shop, path = old_shop, old_shop.lab.folder("disk") / name
    shop.add_image("sick")
    shop.write({"web": service("app:${TAG}", volumes=["./conf:/conf"])}, {"conf": "text"})
    old = shop.create(environment={"TAG": "one"})

    def replace(tag):
        inputs = shop.inputs(path=path, environment={"TAG": tag})
        assert list(shop.next_operation().diff(old, inputs).replaces) == ["path"]
        return shop.plugin.create(KIND, inputs)

    with pytest.raises(PluginError, match=WENT_BACK):
        replace("sick")
    assert (shop.running(), list(shop.containers())) == ({"shop-web-1": "one"}, ["shop-web-1"])
    assert not path.exists()

    new = replace("one")
    shop.delete(old)
    assert (shop.running(), shop.path.exists()) == ({f"{name}-web-1": "one"}, False)
    shop.delete(new)
    assert shop.containers() == {}


def test_when_going_back_fails_the_error_says_what_runs_and_the_old_program_repairs_it(shop):
    def write(command):
        script = f"{command}; [ ! -e /data/ruined ] || exit 7; trap exit TERM; sleep 1000 & wait"
        web = service(command=["sh", "-c", script], volumes=[f"{data}:/data"])
        shop.write({"web": web, "db": service()})

    data = shop.lab.folder("data")
    write("true")
    old = shop.create()
    write("echo > /data/ruined")
    with pytest.raises(PluginError, match="going back failed too") as error:
        shop.update(old)
    message = Hint("even if that is the earlier release").is_in(str(error.value))
    assert "going back: the service web ended with status 7" in message
    assert "now: web has ended with status 7, with the earlier image" in message
    assert "now: db runs and is healthy, with the earlier image" in message

    write("true")
    (data / "ruined").unlink()
    assert shop.changes(error.value.stored) == ["source"]
    assert shop.changes(shop.update(error.value.stored)) == []
    assert shop.running() == {"shop-web-1": "one", "shop-db-1": "one"}
