"""A VM that is replaced behind a floating IP, and whose volume is on a data disk."""

import pytest
from google.protobuf.empty_pb2 import Empty
from lab import Cloud
from lab.application import assert_deployed, error_with_hint, in_web, new_stack, warnings
from lab.cloud import DataDisk
from lab.hints import Hint
from lab.machine import new_address
from lab.values import decode
from pulumi.runtime.proto import provider_pb2 as rpc

pytestmark = [pytest.mark.cli, pytest.mark.scenario]

ATTACHMENT = "cloud:index:Attachment"


class CloudWithFloatingIps(Cloud):
    """Adds `cloud:index:Attachment`, which takes `address` from whoever has it, for `server`."""

    def Diff(self, request, context):
        if request.type != ATTACHMENT:
            return super().Diff(request, context)
        if decode(request.olds) == decode(request.news):
            return rpc.DiffResponse(changes="DIFF_NONE")
        return rpc.DiffResponse(changes="DIFF_SOME", replaces=["server"])

    def Create(self, request, context):
        if request.type != ATTACHMENT:
            return super().Create(request, context)
        if request.preview:
            return rpc.CreateResponse(properties=request.properties)
        inputs = decode(request.properties)
        for machine in self._machines.values():
            if machine.address == inputs["address"]:
                machine.move()
        self._machines[inputs["server"]].move(inputs["address"])
        return rpc.CreateResponse(id=f"ip/{inputs['server']}", properties=request.properties)

    def Read(self, request, context):
        if request.type != ATTACHMENT:
            return super().Read(request, context)
        return rpc.ReadResponse(id=request.id, properties=request.properties, inputs=request.inputs)

    def Delete(self, request, context):
        return Empty() if request.type == ATTACHMENT else super().Delete(request, context)


def test_containers_and_their_data_follow_a_floating_ip(lab):
    cloud = CloudWithFloatingIps(lambda: lab.machine(sshd=False))
    lab.callback(cloud.close)
    cloud.boot = DataDisk(lab, "data").boot
    address = new_address()
    stack = new_stack(lab, cloud, floatingIp={"address": address, "port": lab.port})
    stack.run("up", "--skip-preview")
    in_web(cloud.vm(), "echo 42 orders > /data/ledger")
    outputs = stack.outputs()

    for image, order in [(2, ["create", "delete"]), (3, ["delete", "create"])]:
        old = cloud.vm()
        stack.settings["vm"] |= {"image": image, "deleteFirst": order[0] == "delete"}
        assert warnings(stack.run("up")) == []
        assert cloud.history[-2:] == order
        assert cloud.vm() is not old
        assert cloud.vm().address == address
        assert_deployed(stack, cloud.vm())
        assert in_web(cloud.vm(), "cat /data/ledger") == "42 orders\n"
        assert stack.outputs() == outputs

    # Without the wiring the tunnel finds the old machine, where the names are taken.
    stack.settings["awaitAttachment"] = False
    stack.settings["vm"] |= {"image": 4, "deleteFirst": False}
    (warning,) = warnings(stack.run("up", fails=True))
    assert "may still be the old machine" in warning
    Hint("put that resource's id in `triggers`").is_in(warning)
    assert cloud.vm().docker.containers() == {}

    # The image and the volume were made on the old machine, which only a refresh finds out.
    stack.settings["awaitAttachment"] = True
    stack.run("up", "--refresh", "--run-program")
    assert_deployed(stack, cloud.vm())
    assert in_web(cloud.vm(), "cat /data/ledger") == "42 orders\n"

    # With `machine`, that run stops at the tunnel.
    stack.settings["hasMachine"] = True
    stack.run("up", "--skip-preview")
    old, containers = cloud.vm(), cloud.vm().docker.containers()
    stack.settings["awaitAttachment"], stack.settings["vm"]["image"] = False, 5
    error = error_with_hint(stack.run("up", fails=True))
    assert "still the old one" in Hint("put the resource that points it at the new VM").is_in(error)
    assert old.docker.containers() == containers

    stack.settings["awaitAttachment"] = True
    assert warnings(stack.run("up")) == []
    assert_deployed(stack, cloud.vm())
    assert in_web(cloud.vm(), "cat /data/ledger") == "42 orders\n"
