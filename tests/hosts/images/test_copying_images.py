"""What `SshDockerImage` sends, and what it leaves on the host. test_image_stores.py has more."""

import json

import pytest
from lab import UNKNOWN, PluginError, Secret, in_background, wait_until
from lab.dockerd import EARLY_SOCKET
from lab.images import (
    KIND,
    LIBRARY,
    Shipping,
    app_layers,
    docker_machine,
    images_on,
    load_image,
    output_of,
    remove_container,
    start_container,
    tar_of,
)
from lab.relay import Relay
from lab.site import PASSWORD
from lab.tools import SEARCH_PATH


def test_only_the_layers_that_the_host_lacks_are_sent(lab, workstation, shipping, docker):
    relay = Relay(lab, shipping.host)
    carried = relay.count_next()
    image = shipping.create(connection=workstation.using(relay.connection()))
    assert output_of(docker, image.outputs["imageId"]) == output_of(docker, "app:dev") == "one"
    assert (image.outputs["name"], shipping.host.sshd.logins()) == ("app:dev", 1)
    assert carried[0] > len(LIBRARY)
    assert shipping.changes(image) == []

    shipping.build("two")
    assert shipping.changes(image) == ["image"]
    carried = relay.count_next()
    newer = shipping.update(image)
    assert carried[0] < 30_000
    assert output_of(docker, newer.outputs["imageId"]) == output_of(docker, "app:dev") == "two"
    assert images_on(docker) == ["<none>", "app:dev"]

    shipping.delete(newer)
    assert images_on(docker) == []


def test_layers_are_compressed_and_may_repeat(lab, shipping, docker):
    text, relay = tar_of({"version": b"text " * 1_000_000}), Relay(lab, shipping.host)
    load_image(shipping.local, "twice:1", [app_layers("")[0], text, tar_of({"version": b""}), text])
    carried = relay.count_next()
    shipping.create(image="twice:1", connection=relay.connection())
    assert carried[0] < 200_000
    path = "/images/twice:1/json"
    assert docker.get(path)["RootFS"] == shipping.local.get(path)["RootFS"]


def test_images_with_one_base_send_it_once_over_one_login(lab, shipping, docker):
    relay, names = Relay(lab, shipping.host), ["web:1", "worker:1", "cron:1"]
    for name in names:
        shipping.build(name, name)
    carried, plugin = relay.count_next(), shipping.plugin
    inputs = [shipping.inputs(image=name, connection=relay.connection()) for name in names]
    for copy in [in_background(lambda each=each: plugin.create(KIND, each)) for each in inputs]:
        copy.result()
    assert [output_of(docker, name) for name in names] == names
    assert len(LIBRARY) < carried[0] < 2 * len(LIBRARY)
    assert shipping.host.sshd.logins() == 1


def test_an_id_gives_an_image_with_the_name_asked_for_or_none(shipping, docker):
    local_id = shipping.build("one")
    nameless = shipping.create(image=f" {local_id}\n", name="")
    assert nameless.outputs["name"] == nameless.outputs["imageId"] == local_id
    assert images_on(docker) == ["<none>"]
    shipping.delete(nameless)
    assert images_on(docker) == []

    named = shipping.create(image=local_id[7:19], name="localhost:5000/team/app")
    assert output_of(docker, named.outputs["name"]) == "one"
    shipping.delete(named)
    assert images_on(docker) == []


def test_a_new_name_needs_no_local_image(shipping, docker):
    image = shipping.create()
    shipping.local.request("DELETE", "/images/app:dev")
    renamed = shipping.update(image, name="shop:1")
    assert (images_on(docker), renamed.outputs["name"]) == (["shop:1"], "shop:1")
    assert renamed.outputs["imageId"] == image.outputs["imageId"]
    shipping.update(renamed, name="docker.io/library/shop:1")
    assert images_on(docker) == ["shop:1"]


def test_an_image_in_use_stays_until_a_later_step(shipping, docker):
    image = shipping.create(keep=0)
    container = start_container(docker, "app:dev", "sleep", "1000")
    shipping.build("two")
    image = shipping.update(image)
    assert images_on(docker) == ["<none>", "app:dev"]
    assert list(docker.containers()) == [container]

    remove_container(docker, container)
    container = start_container(docker, "app:dev", "sleep", "1000")
    shipping.delete(image)
    assert f"{image.outputs['imageId']} is in use, so it stays" in shipping.plugin.engine.messages(
        "WARNING"
    )
    assert (images_on(docker), list(docker.containers())) == (["app:dev"], [container])


def test_removal_leaves_the_names_of_others(shipping, docker):
    image = shipping.create()
    docker.post("/images/app:dev/tag?repo=kept", b"")
    shipping.build("two")
    image = shipping.update(image)
    docker.post("/images/busybox/tag?repo=app&tag=dev", b"")
    shipping.delete(image)
    assert images_on(docker) == ["app:dev", "kept:latest"]
    assert output_of(docker, "kept") == "one"


def test_refresh_sees_a_name_that_has_moved_or_gone(shipping, docker):
    image = shipping.create()
    assert shipping.refresh(image) == image
    docker.post("/images/busybox/tag?repo=app&tag=dev", b"")
    moved = shipping.refresh(image)
    assert shipping.changes(moved) == ["image"]
    image = shipping.update(moved)
    assert (output_of(docker, "app:dev"), shipping.changes(image)) == ("one", [])

    container = start_container(docker, "app:dev", "sleep", "1000")
    docker.request("DELETE", "/images/app:dev?force=1")
    shipping.local.request("DELETE", "/images/app:dev")
    image = shipping.update(shipping.refresh(image))
    assert images_on(docker) == ["app:dev"]

    remove_container(docker, container)
    docker.request("DELETE", "/images/app:dev")
    assert shipping.refresh(image).id == ""


def test_a_missing_name_is_not_taken_for_the_start_of_an_id(shipping):
    with pytest.raises(PluginError, match="does not have"):
        shipping.create(image=shipping.build("one")[7:13])


def test_a_preview_dials_nothing_and_knows_what_stays(shipping):
    def preview(old, **changes):
        return shipping.plugin.update(old, old.inputs | changes, preview=True).outputs

    for image, known in (
        ("app:dev", {"name": "app:dev"}),
        ("later", {"name": "later"}),
        (UNKNOWN, {}),
    ):
        inputs = shipping.inputs(image=image)
        assert shipping.plugin.create(KIND, inputs, preview=True).outputs == known
    assert shipping.host.sshd.connections() == 0

    image = shipping.create(machine="vm-1")
    same = {name: image.outputs[name] for name in ("name", "imageId")}
    assert preview(image, connection=shipping.host.connection(privateKey=UNKNOWN)) == same
    assert preview(image, name=UNKNOWN) == {"imageId": same["imageId"]}
    assert preview(image, machine=UNKNOWN) == {"name": "app:dev"}
    shipping.build("two")
    assert preview(image) == {"name": "app:dev"}
    assert shipping.host.sshd.connections() == 1


def test_a_new_key_copies_nothing_and_a_new_machine_gets_the_image(lab, shipping, docker):
    image, key = shipping.create(machine="vm-1"), lab.new_key()
    shipping.host.accounts.authorize(key)
    docker.stop()
    image = shipping.update(image, connection=shipping.host.connection(privateKey=key.private))

    docker.start()
    other = docker_machine(lab)
    shipping.update(image, connection=other.connection(), machine="vm-2")
    assert output_of(other.docker, "app:dev") == output_of(docker, "app:dev") == "one"


@pytest.mark.parametrize("sessions", [10, 1])
def test_it_waits_for_the_host_and_then_for_docker(lab, local, sessions):
    shipping = Shipping(lab, local, lab.machine(sshd=False))
    shipping.build("late")
    shipping.host.accounts.add("deploy", keys=[lab.key])
    inputs = shipping.inputs(connection=shipping.host.connection(user="deploy"))
    copy = in_background(lambda: shipping.plugin.create(KIND, inputs))
    shipping.plugin.engine.wait_for("refused")
    shipping.host.sshd.reconfigure(f"MaxSessions {sessions}")
    shipping.plugin.engine.wait_for("the Docker command was not found")
    shipping.host.docker.start()
    shipping.plugin.engine.wait_for("this user may not use Docker")
    shipping.host.accounts.join_docker_group("deploy")
    assert output_of(shipping.host.docker, copy.result().outputs["imageId"]) == "late"


@pytest.mark.parametrize(
    "way", ["sudo", "sudo with a password", "command", "socket", "one session"]
)
def test_each_way_to_the_hosts_daemon(lab, shipping, docker, way):
    host = shipping.host
    host.accounts.add("app", keys=[lab.key], password=PASSWORD)
    host.allow_sudo("app ALL=(ALL) ALL" if "password" in way else "app ALL=(ALL) NOPASSWD: ALL")
    as_app = {"connection": host.connection(user="app")}
    inputs = {
        "sudo": as_app | {"sudo": True},
        "sudo with a password": as_app | {"sudo": True, "sudoPassword": PASSWORD},
        "command": as_app | {"docker": {"command": "sudo -n docker"}},
        "socket": {"docker": {"socketPath": "/run/docker.sock"}},
        "one session": {},
    }[way]
    if way == "socket":
        (host.folder / "bin/docker").unlink()
    if way == "one session":
        host.sshd.reconfigure("MaxSessions 1")
    image = shipping.create(**inputs)
    assert output_of(docker, "app:dev") == "one"
    shipping.delete(shipping.refresh(image))
    assert images_on(docker) == []


def test_the_local_daemon_is_that_of_the_current_context(lab, shipping, docker):
    home = lab.folder("home")
    client = ["env", f"HOME={home}", f"PATH={SEARCH_PATH}", "docker", "context"]
    endpoint = f"host=unix://{shipping.local.path}"
    shipping.host.sandbox.run(*client, "create", "desktop", "--docker", endpoint)
    (home / ".docker/config.json").write_text(json.dumps({"currentContext": "desktop"}))
    shipping.environment = {"HOME": str(home), "DOCKER_HOST": ""}
    shipping.create()
    assert output_of(docker, "app:dev") == "one"


def test_a_secret_name_is_in_no_message_and_no_plain_state(shipping, docker):
    shipping.build("one", "hidden/thing:latest")
    image = shipping.create(image=Secret("docker.io/hidden/thing"))
    assert "hidden" not in shipping.plugin.engine.messages()
    assert image.outputs["name"] == Secret("docker.io/hidden/thing")
    assert "hidden" not in str(
        [each for each in image.outputs.values() if not isinstance(each, Secret)]
    )
    start_container(docker, "hidden/thing", "sleep", "1000")
    shipping.delete(image)
    assert "is in use" in shipping.plugin.engine.messages()
    assert "hidden" not in shipping.plugin.engine.messages()


def test_an_ignored_image_stays_as_the_host_has_it(shipping, docker):
    old, ignoring = shipping.create(), {"ignoreChanges": ["image"]}
    shipping.build("two")
    assert not shipping.next_operation().diff(old, old.inputs, **ignoring).diffs
    renamed = old.inputs | {"name": "app:live"}
    new = shipping.plugin.update(old, renamed, **ignoring)
    assert images_on(docker) == ["app:live"] and output_of(docker, "app:live") == "one"
    assert shipping.changes(new) == ["image"]
    shipping.update(new)
    assert output_of(docker, "app:live") == "two"


def test_a_new_login_user_with_a_daemon_of_their_own_gets_the_image(lab, shipping):
    host, theirs = shipping.host, lab.machine(sshd=False).docker
    host.accounts.add("app", keys=[lab.key])
    # As for a rootless daemon, the same `docker` command leads each user to another socket.
    their_socket = lab.folder("rootless") / "docker.sock"
    theirs.settings = {"hosts": [f"unix://{EARLY_SOCKET}", f"unix://{their_socket}"]}
    theirs.start()
    wait_until(their_socket.exists, "the second socket")
    their_socket.chmod(0o666)
    own = f'[ "$(id -un)" = root ] || export DOCKER_HOST=unix://{their_socket}'
    host.install("own-docker", f'{own}; exec docker "$@"')
    image = shipping.create(docker={"command": "own-docker"})
    assert images_on(theirs) == []
    shipping.update(image, connection=host.connection(user="app"), timeoutSeconds=20)
    assert output_of(theirs, "app:dev") == "one"
