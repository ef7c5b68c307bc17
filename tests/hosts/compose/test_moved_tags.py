"""A project runs the image that its tag names, though no input of it has changed."""

import pytest
from lab import UNKNOWN, PluginError, Secret, in_background, wait_until
from lab.compose import KIND, build_image, service
from lab.hints import Hint
from lab.images import docker_machine

NO_DEPENDENCY = Hint("in the `dependsOn` of the `SshCompose`")


@pytest.fixture(scope="module")
def local(shared_lab):
    """The daemon on the user's own machine."""
    return docker_machine(shared_lab, sshd=False).docker


def first_image(shop, local):
    shop.plugin_environment = {"DOCKER_HOST": f"unix://{local.path}"}
    build_image(local, "one", "app:dev")
    inputs = {"connection": shop.connection, "image": "app:dev"}
    return shop.next_operation().create("SshDockerImage", inputs, name="app")


@pytest.mark.cli
def test_a_project_follows_the_image_that_it_depends_on(lab, old_shop, local):
    def run(*arguments):
        laptop = {"DOCKER_HOST": f"unix://{local.path}", "PULUMI_EXPERIMENTAL": "true"}
        return stack.run(*arguments, environment=laptop)

    shop, stack = old_shop, lab.stack("tests/programs/remote")
    shop.write({"web": service("docker.io/library/app:dev")})
    project = {"type": KIND, "source": str(shop.source), "path": str(shop.path)}
    resources = {
        "app": {"type": "SshDockerImage", "image": "app:dev"},
        "shop": project | {"options": {"dependsOn": ["app"]}},
    }
    stack.settings = {"connection": shop.connection, "resources": resources}
    build_image(local, "one", "app:dev")
    run("up", "--skip-preview")

    build_image(local, "two", "app:dev")
    preview = run("preview", "--save-plan=plan.json")
    assert preview.changes("ssh:") == {("update", "app"), ("update", "shop")}
    assert "will run a new image in web" in preview.output
    run("up", "--skip-preview", "--plan=plan.json")
    assert shop.running() == {"shop-web-1": "two"}

    logins = shop.machine.sshd.logins()
    run("up", "--skip-preview", "--expect-no-changes")
    assert shop.machine.sshd.logins() == logins


def test_a_project_catches_up_with_an_image_of_an_earlier_run(shop, local):
    def changes():
        assert not shop.next_operation().diff(image, image.inputs).diffs
        return list(shop.plugin.diff(project, project.inputs).diffs)

    image = first_image(shop, local)
    shop.write({"web": service("app:dev"), "db": service()})
    project, db = shop.create(), shop.starts()["shop-db-1"]
    assert changes() == []
    shop.next_operation().update(image, image.inputs | {"image": UNKNOWN}, preview=True)
    assert list(shop.plugin.diff(project, project.inputs).diffs) == ["source"]

    build_image(local, "sick", "app:dev")
    image = shop.next_operation().update(image, image.inputs)
    assert changes() == ["source"]
    with pytest.raises(PluginError, match="the earlier release runs again"):
        shop.plugin.update(project, project.inputs)
    assert (shop.running()["shop-web-1"], changes()) == ("one", ["source"])

    build_image(local, "two", "app:dev")
    image = shop.next_operation().update(image, image.inputs)
    project = shop.plugin.update(project, project.inputs)
    assert (shop.running()["shop-web-1"], shop.starts()["shop-db-1"]) == ("two", db)
    assert changes() == []


def test_an_update_is_red_if_the_project_has_not_waited_for_its_image(old_shop, local):
    shop, image = old_shop, first_image(old_shop, local)
    shop.write({"web": service("app:dev")})
    project = shop.create()
    build_image(local, "two", "app:dev")
    assert not shop.changes(project)
    NO_DEPENDENCY.is_raised_by(shop.plugin.update, image, image.inputs, preview=True)

    assert not shop.changes(project)
    with pytest.raises(PluginError, match="`SshCompose` it keeps the earlier image") as error:
        shop.plugin.update(image, image.inputs)
    image = error.value.stored
    assert not shop.changes(project)
    assert list(shop.plugin.diff(image, image.inputs).diffs) == ["image"]
    assert shop.running() == {"shop-web-1": "one"}

    # The tag moves while the project is being released.
    gate = shop.lab.folder("gate")
    check = {"test": ["CMD-SHELL", "[ -e /gate/open ]"], "interval": "1s", "retries": 200}
    shop.write({"web": service("app:dev", healthcheck=check, volumes=[f"{gate}:/gate"])})
    plugin = shop.next_operation()
    releasing = in_background(lambda: plugin.update(project, project.inputs))
    new = image.outputs["imageId"]
    listed = lambda: [each["ImageID"] for each in shop.docker.get("/containers/json")]  # noqa: E731
    wait_until(lambda: listed() == [new], "the new container")
    build_image(local, "three", "app:dev")
    image = plugin.update(image, image.inputs)
    (gate / "open").touch()
    NO_DEPENDENCY.is_in(str(releasing.exception()))

    shop.next_operation().diff(image, image.inputs)
    shop.plugin.update(releasing.exception().stored, project.inputs)
    assert shop.running() == {"shop-web-1": "three"}


def test_a_refresh_sees_a_tag_that_something_else_has_moved(shop):
    shop.add_image("one", "app:hidden")
    shop.write({"web": service("app:${TAG}"), "db": service()})
    project = shop.create(environment={"TAG": Secret("hidden")})
    assert isinstance(project.outputs["__release"], Secret)

    shop.add_image("two", "app:hidden")
    project = shop.refresh(project)
    assert shop.plugin.engine.messages("INFO") == "on the host, the tag of web names another image"
    assert shop.changes(project) == ["source"]
    project = shop.update(project)
    assert shop.running() == {"shop-web-1": "two", "shop-db-1": "one"}
    assert shop.changes(shop.refresh(project)) == []
