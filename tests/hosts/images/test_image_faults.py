"""Each failure of an image copy names its cause, harms nothing, and has a fix that works."""

import pytest
from lab import PluginError, in_background
from lab.hints import Hint
from lab.image_faults import build_a_large_one, copy_after_a_wrong_guess, set_disk_size
from lab.images import KIND, LIBRARY, Shipping, docker_machine, images_on, output_of
from lab.plugin import urn
from lab.relay import Relay


@pytest.mark.parametrize("share", [0.1, 0.99])
def test_a_cut_link_leaves_the_name_on_the_old_image(lab, shipping, docker, share):
    relay = Relay(lab, shipping.host)
    image = shipping.create(connection=relay.connection(), keep=0)
    build_a_large_one(shipping, "two")
    relay.cut_next_after(share * 8 * len(LIBRARY))
    with pytest.raises(PluginError, match=r"(?s)connection was lost.*has not got its name"):
        shipping.update(image)
    assert (images_on(docker), output_of(docker, "app:dev")) == (["app:dev"], "one")
    shipping.update(image)
    assert (images_on(docker), output_of(docker, "app:dev")) == (["app:dev"], "two")


def test_ctrl_c_ends_a_copy_that_hangs(shipping, docker):
    shipping.host.install("slow", "dd bs=1 2>/dev/null | docker system dial-stdio")
    build_a_large_one(shipping, "one")
    inputs = shipping.inputs(docker={"command": "slow"})
    copy = in_background(lambda: shipping.plugin.create(KIND, inputs))
    shipping.plugin.engine.wait_for("sending 3 layers")
    shipping.plugin.cancel()
    with pytest.raises(PluginError, match="cancelled"):
        copy.result()
    assert images_on(docker) == []


def test_a_wrong_guess_about_layers_is_put_right(shipping):
    copy_after_a_wrong_guess(shipping)


def test_a_missing_image_fails_before_any_dial(shipping, docker):
    message = Hint("build or pull it here first").is_raised_by(shipping.create, image="other:1")
    assert "`image` is other:1, which the local Docker daemon does not have" in message
    assert shipping.host.sshd.connections() == 0
    shipping.build("built", "other:1")
    shipping.create(image="other:1")
    assert output_of(docker, "other:1") == "built"


@pytest.mark.parametrize("through_the_command", [False, True])
def test_a_stopped_local_daemon(lab, through_the_command):
    local = docker_machine(lab, sshd=False).docker
    shipping = Shipping(lab, local, docker_machine(lab))
    if through_the_command:
        shipping.environment["DOCKER_CONTEXT"] = "default"
    shipping.build("one")
    image = shipping.create()
    local.stop()
    assert shipping.changes(image) == []
    assert "is not answering" in shipping.plugin.engine.messages("WARNING")
    message = Hint("start Docker on this machine").is_raised_by(shipping.create, name="copy")
    assert local.path in message
    local.start()
    shipping.create(name="copy")
    assert images_on(shipping.host.docker) == ["app:dev", "copy:latest"]


def test_a_stopped_daemon_on_the_host(shipping, docker):
    image = shipping.create(timeoutSeconds=1)
    docker.stop()
    shipping.build("two")
    for step in (shipping.update, shipping.refresh, shipping.delete):
        message = Hint("start the daemon: check").is_raised_by(step, image)
        assert "Docker is not answering" in message
    Hint("If Docker is gone from the host for good").is_in(message)
    assert message.endswith(f"pulumi state delete {urn(KIND)}")
    docker.start()
    shipping.update(image)
    assert output_of(docker, "app:dev") == "two"


def test_a_full_disk_on_the_host(lab, local):
    shipping = Shipping(lab, local, lab.machine())
    docker = shipping.host.docker
    set_disk_size(shipping.host, 32)
    docker.start()
    shipping.build("one")
    image = shipping.create()
    build_a_large_one(shipping, "two")
    message = Hint("if its disk is full, make room").is_raised_by(shipping.update, image)
    assert "no space left on device" in message
    assert images_on(docker) == ["app:dev"]
    set_disk_size(shipping.host, 400)
    assert output_of(docker, "app:dev") == "one"
    shipping.update(image)
    assert output_of(docker, "app:dev") == "two"


def test_a_full_disk_under_the_local_daemon_or_the_temporary_folder(lab):
    laptop = lab.machine(sshd=False)
    set_disk_size(laptop, 100)
    laptop.docker.start()
    shipping = Shipping(lab, laptop.docker, docker_machine(lab))
    shipping.build("one")
    laptop.sandbox.run("sh", "-c", "mkdir /run/small; mount -t tmpfs -o size=1m tmpfs /run/small")
    shipping.environment["TMPDIR"] = str(laptop.sandbox.path("/run/small"))
    assert "/run/small" in Hint("or set TMPDIR (TMP on Windows)").is_raised_by(shipping.create)

    roomy = lab.folder("tmp")
    shipping.environment["TMPDIR"] = str(roomy)
    laptop.sandbox.attempt("sh", "-c", "cat /dev/zero >/run/lab/docker-data/filler")
    message = Hint("check that `docker save` of this image works").is_raised_by(shipping.create)
    assert "no space left on device" in message
    set_disk_size(laptop, 200)
    shipping.create()
    assert (output_of(shipping.host.docker, "app:dev"), list(roomy.iterdir())) == ("one", [])


def test_another_architecture(shipping, docker):
    own = docker.get("/version")["Arch"]
    shipping.build("one", architecture="s390x")
    message = Hint("build or pull it with `--platform").is_raised_by(shipping.create)
    assert f"app:dev is for linux/s390x, but the host is linux/{own}" in message
    assert images_on(docker) == []
    shipping.build("one", architecture=own)
    assert output_of(docker, shipping.create().outputs["imageId"]) == "one"


@pytest.mark.parametrize("field", ["image", "name"])
def test_a_bad_name_is_refused_by_its_field(lab, local, field):
    plugin = lab.plugin(environment={"DOCKER_HOST": f"unix://{local.path}"})
    inputs = {"connection": {"host": "vm"}, "image": "app"}
    for text in ["App", "app:", "../containers/json?", "a b", "app; id", "a" * 300, "app\0"]:
        message = Hint("write it like `app:dev`").is_raised_by(
            plugin.check, KIND, inputs | {field: text}
        )
        assert message.startswith(f"`{field}` is not a name")
    plugin.check(KIND, inputs | {field: "team/app:1.2"})
