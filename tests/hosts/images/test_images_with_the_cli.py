"""What an image needs from the engine. programs/remote/index.js lists the settings."""

import pytest
from lab.images import app_layers, images_on, load_image, output_of

IMAGE = {"type": "SshDockerImage", "image": "app:dev", "keep": 0}
PLANS = {"PULUMI_EXPERIMENTAL": "true"}


@pytest.mark.cli
@pytest.mark.scenario
def test_the_life_of_an_image_on_laptops_and_fresh_runners(lab, cloud, local):
    stack = lab.stack("tests/programs/remote", cloud)
    vm = {"publicKey": lab.key.public, "image": 1}
    stack.settings = {"vm": vm, "connection": {"privateKey": lab.key.private}}
    stack.settings["resources"] = {"app": IMAGE}
    laptop = {"DOCKER_HOST": f"unix://{local.path}"} | PLANS
    load_image(local, "app:dev", app_layers("one"))
    stack.run("up", environment=laptop)
    assert output_of(cloud.vm().docker, stack.outputs()["app"]) == "one"

    load_image(local, "app:dev", app_layers("two"))
    preview = stack.run("preview", "--save-plan=plan.json", environment=laptop)
    assert preview.changes("ssh:") == {("update", "app")}
    stack.run("up", "--skip-preview", "--plan=plan.json", environment=laptop)
    assert output_of(cloud.vm().docker, stack.outputs()["app"]) == "two"

    # The old resource is deleted after the new one has taken over its name.
    stack.settings["resources"] = {"shop": IMAGE}
    stack.run("up", "--skip-preview", environment=laptop)
    urn = stack.urn("ssh:index:SshDockerImage", "shop")
    stack.run("up", "--skip-preview", "--replace", urn, environment=laptop)
    assert images_on(cloud.vm().docker) == ["app:dev"]

    vm["image"] = 2
    stack.run("up", "--skip-preview", environment=laptop)
    docker, logins = cloud.vm().docker, cloud.vm().sshd.logins()
    assert output_of(docker, "app:dev") == "two"

    # One runner has a daemon without the image, and the other has none.
    local.request("DELETE", "/images/app:dev")
    for runner in (laptop, {}):
        up = stack.run("up", "--expect-no-changes", "--skip-preview", environment=runner)
        assert "so the host keeps what it has" in up.output
    assert cloud.vm().sshd.logins() == logins
    stack.run("refresh", "--expect-no-changes", "--skip-preview")
    stack.run("destroy", "--skip-preview", "--target", urn)
    assert images_on(docker) == []
