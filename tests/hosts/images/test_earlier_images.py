"""`keep`, going back to a kept image, and what a preview says of two images."""

from datetime import UTC, datetime, timedelta, timezone

import pytest
from lab import PluginError
from lab.images import KIND, Shipping, docker_machine, output_of


@pytest.mark.parametrize(
    "flavour", ["debian", pytest.param("29-containerd", marks=pytest.mark.peers)]
)
def test_the_last_two_images_stay_and_one_of_them_needs_no_local_copy(lab, local, flavour):
    shipping = Shipping(lab, local, docker_machine(lab, flavour))
    docker, ids, image = shipping.host.docker, [], None

    def on_host():
        listed = [each["Id"] for each in docker.get("/images/json")]
        return [number for number, each in enumerate(ids) if each in listed]

    for number in range(4):
        shipping.build(str(number))
        image = shipping.update(image) if image else shipping.create()
        ids.append(image.outputs["imageId"])
    assert on_host() == [1, 2, 3]

    shipping.environment = {}
    image = shipping.update(image, image=ids[1], name="app:dev")
    assert (output_of(docker, "app:dev"), image.outputs["imageId"]) == ("1", ids[1])
    assert shipping.plugin.engine.messages("WARNING") == ""
    assert (on_host(), shipping.changes(image)) == ([1, 2, 3], [])
    with pytest.raises(PluginError, match="the local Docker daemon"):
        shipping.update(image, image=ids[0])

    image = shipping.update(image, keep=1)
    assert on_host() == [1, 3]
    shipping.delete(image)
    assert on_host() == []


def test_a_preview_gives_the_id_and_age_of_both_images(shipping):
    def build(version, age, zone):
        return shipping.build(version, created=(datetime.now(zone) - age).isoformat())[7:19]

    old = build("old", timedelta(days=3, hours=1), UTC)
    image = shipping.create()
    new = build("new", timedelta(hours=5, minutes=1), timezone(timedelta(hours=-7)))
    shipping.next_operation().update(image, image.inputs, preview=True)
    shipping.plugin.create(KIND, shipping.inputs(), preview=True)
    assert shipping.plugin.engine.messages().splitlines() == [
        f"will replace the image {old} (built 3 days ago) by {new} (built 5 hours ago)",
        f"will copy the image {new} (built 5 hours ago)",
    ]
