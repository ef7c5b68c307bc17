"""A project's release is finished or taken back, whether the link is cut or the plugin dies."""

import pytest
from lab import PluginError, in_background, wait_until
from lab.compose import service
from lab.journal import leftovers, settle
from lab.relay import Relay
from lab.site import changed, read_tree


def write(shop, text):
    web = service("app:${TAG}", volumes=["./conf:/conf"], environment={"TAG": "${TAG}"})
    shop.write({"web": web}, {"conf": text})


def start(shop, old, tag, **options):
    write(shop, tag)
    plugin, inputs = shop.next_operation(), changed(old, environment={"TAG": tag})
    return in_background(lambda: plugin.update(old, inputs, **options))


def assert_runs(shop, tag):
    assert (shop.running(), list(shop.containers())) == ({"shop-web-1": tag}, ["shop-web-1"])
    assert f"TAG={tag}" in shop.containers()["shop-web-1"]["Config"]["Env"]
    assert (shop.read("shop-web-1", "/conf"), read_tree(shop.path)["conf"]) == (tag, tag)


def has_reached(shop, point):
    if point == "drafts":
        return any(shop.path.glob(".pulumi-ssh*")) or has_reached(shop, "files")
    if point == "files":
        return (shop.path / "conf").read_text() != "one"
    return any(each["Image"] != "app:one" for each in shop.docker.get("/containers/json?all=1"))


def first_release(shop):
    for version in ("sick", "two"):
        shop.add_image(version)
    write(shop, "one")
    return shop.create(environment={"TAG": "one"})


def test_a_bad_release_is_taken_back_at_whatever_point_it_is_interrupted(shop):
    relay = Relay(shop.lab, shop.machine)
    shop.connection = relay.connection()
    old = first_release(shop)
    for point, way in [
        ("drafts", "kill"),
        ("files", "cut"),
        ("files", "Ctrl-C"),
        ("container", "kill"),
        ("container", "cut"),
        ("container", "Ctrl-C"),
    ]:
        updating = start(shop, old, "sick")
        wait_until(lambda point=point: has_reached(shop, point), point)
        {"kill": shop.plugin.kill, "cut": relay.cut, "Ctrl-C": shop.plugin.cancel}[way]()
        assert isinstance(updating.exception(), PluginError)
        assert way != "cut" or "the service web is unhealthy" in str(updating.exception())
        shop.plugin.close()
        settle(shop.machine)
        assert_runs(shop, "one")

    new = start(shop, old, "two").result()
    assert_runs(shop, "two")
    shop.delete(new)
    shop.plugin.close()
    settle(shop.machine)
    assert (shop.path.exists(), leftovers(shop.machine)) == (False, [])


def test_a_bad_release_after_one_that_never_reached_the_state_goes_back_to_the_state(shop):
    old = first_release(shop)
    updating = start(shop, old, "two")
    wait_until(lambda: has_reached(shop, "files"), "the files")
    shop.plugin.kill()
    assert updating.exception()
    settle(shop.machine)
    assert_runs(shop, "two")
    assert shop.refresh(old).outputs["__release"]["isInDoubt"]

    assert "the earlier release runs again" in str(start(shop, old, "sick").exception())
    assert_runs(shop, "one")


def test_a_first_release_whose_result_is_unknown_can_be_destroyed(old_shop):
    shop, relay = old_shop, Relay(old_shop.lab, old_shop.machine)
    write(shop, "one")
    inputs = {"environment": {"TAG": "one"}, "connection": relay.connection(), "timeoutSeconds": 2}
    creating = in_background(lambda: shop.create(**inputs))
    wait_until((shop.path / "conf").exists, "the files")
    relay.refuse()
    relay.cut()
    with pytest.raises(PluginError, match="the host finishes the release by itself") as error:
        creating.result()
    relay.forward()
    shop.delete(error.value.stored)
    shop.plugin.close()
    settle(shop.machine)
    assert (shop.containers(), shop.path.exists(), leftovers(shop.machine)) == ({}, False, [])


def test_a_service_that_is_being_stopped_at_ctrl_c_runs_again(old_shop):
    shop = old_shop
    slow = ["sh", "-c", "trap 'echo >/stopping; sleep 2; exit' TERM; sleep 1000 & wait"]
    shop.write({"web": service(), "worker": service(command=slow)})
    old = shop.create()
    shop.write({"web": service()})
    plugin = shop.next_operation()
    updating = in_background(lambda: plugin.update(old, old.inputs))
    looking = ["docker", "exec", "shop-worker-1", "cat", "/stopping"]
    wait_until(lambda: shop.machine.sandbox.attempt(*looking).returncode == 0, "the stop")
    plugin.cancel()
    assert "goes back" in str(updating.exception())
    plugin.close()
    settle(shop.machine)
    assert set(shop.running()) == {"shop-web-1", "shop-worker-1"}


def test_a_service_that_is_being_started_at_ctrl_c_is_stopped(shop):
    folder = shop.lab.folder("runtime")
    delaying = f'case " $* " in *" create "*) echo >{folder}/starting; sleep 2 ;; esac'
    (folder / "slow").write_text(f'#!/bin/sh\n{delaying}\nexec runc "$@"\n')
    (folder / "slow").chmod(0o755)
    shop.docker.stop()
    shop.docker.settings["runtimes"] = {"slow": {"path": str(folder / "slow")}}
    shop.docker.start()
    # Going back keeps the container of a one-off, so only a stop ends it.
    hanging = ["sh", "-c", "trap exit TERM; [ ! -e /gate/closed ] || sleep 1000 & wait"]
    job = service(healthcheck=None, restart="no", volumes=[f"{folder}:/gate"], command=hanging)
    shop.write({"web": service(), "job": job | {"runtime": "slow"}})
    old = shop.create()
    (folder / "starting").rename(folder / "closed")

    plugin = shop.next_operation()
    updating = in_background(lambda: plugin.update(old, changed(old, triggers=[1])))
    wait_until((folder / "starting").exists, "the start")
    plugin.cancel()
    assert "goes back" in str(updating.exception())
    plugin.close()
    settle(shop.machine)
    assert shop.running() == {"shop-web-1": "one"}
    assert shop.containers()["shop-job-1"]["State"]["ExitCode"] != 0, "it has not started"
