"""The README's program, with a guest in place of the droplet."""

import pytest
from lab import quickstart
from lab.qemu import QemuGuest

pytestmark = pytest.mark.cli


@pytest.mark.scenario
def test_the_readme_takes_a_new_vm_to_a_served_page(lab):
    cloud = lab.cloud_of_guests()
    stack = lab.stack(quickstart.PROGRAM, cloud)
    quickstart.prepare(lab, stack)
    page = (stack.project / "site/index.html").read_text()

    stack.run("up")
    first = cloud.vm("vm")
    assert quickstart.served_page(first) == page

    dockerfile = stack.project / "Dockerfile"
    working = dockerfile.read_text()
    dockerfile.write_text(f"{working}CMD echo out of cheese; exit 3\n")
    (stack.project / "site/index.html").write_text(next_page := "<h1>The next release</h1>\n")
    quickstart.build_image(stack)
    said = stack.run("up", "--skip-preview", fails=True).output
    assert "out of cheese" in said
    assert quickstart.served_page(first) == page

    dockerfile.write_text(working)
    quickstart.build_image(stack)
    program = stack.project / "index.ts"
    program.write_text(program.read_text().replace("debian-13", "debian-14"))
    stack.run("up", "--skip-preview")
    assert cloud.vm("vm") is not first
    assert quickstart.served_page(cloud.vm("vm")) == next_page

    stack.run("destroy", "--skip-preview")
    assert stack.resources() == []


@pytest.mark.vm
@pytest.mark.timeout(1500)
def test_the_readme_on_a_vm_with_a_kernel_of_its_own(lab):
    cloud = lab.cloud_of_guests(QemuGuest)
    stack = lab.stack(quickstart.PROGRAM, cloud)
    quickstart.prepare(lab, stack)
    page = (stack.project / "site/index.html").read_text()

    stack.start("up").finish(timeout=900)
    vm = cloud.vm("vm")
    assert quickstart.served_page(vm) == page

    stack.run("destroy", "--skip-preview")
    assert stack.resources() == []
