"""A cloud whose VMs are lab machines, as a provider that the CLI attaches to."""

import json
import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc
from google.protobuf.empty_pb2 import Empty
from pulumi.runtime.proto import plugin_pb2, provider_pb2_grpc
from pulumi.runtime.proto import provider_pb2 as rpc

from .dockerd import DATA_ROOT
from .machine import Machine
from .values import UNKNOWN, decode, encode

RECORD = "cloud:index:Record"
# Only YAML programs ask for this.
SCHEMA = {
    "name": "cloud",
    "version": "1.0.0",
    "resources": {
        "cloud:index:Vm": {
            "inputProperties": {
                "publicKey": {"type": "string"},
                "image": {"type": "string"},
                "deleteFirst": {"type": "boolean"},
            },
            "properties": {"address": {"type": "string"}, "port": {"type": "integer"}},
        }
    },
}


def boot_at_once(machine: Machine) -> None:
    machine.docker.start()
    machine.sshd.start()


class DataDisk:
    """A disk that moves between VMs, with a file in each of these Docker volumes."""

    TEXT = "42 orders"

    def __init__(self, lab: Any, *volumes: str) -> None:
        self._folders = {name: lab.folder("disk") for name in volumes}
        for folder in self._folders.values():
            (folder / "_data").mkdir()
            (folder / "_data/orders").write_text(self.TEXT)

    def boot(self, machine: Machine, *, sshd: bool = True) -> None:
        machine.sandbox.run("mkdir", "-p", *(f"{DATA_ROOT}/volumes/{n}" for n in self._folders))
        # Otherwise dockerd mounts its folder over itself, which hides the disk.
        machine.sandbox.run("mount", "--bind", DATA_ROOT, DATA_ROOT)
        for name, folder in self._folders.items():
            machine.sandbox.run("mount", "--bind", folder, f"{DATA_ROOT}/volumes/{name}")
        machine.docker.start()
        if sshd:
            machine.sshd.start()

    def assert_whole(self) -> None:
        for name, folder in self._folders.items():
            assert (folder / "_data/orders").exists(), f"the volume {name} was erased"


class Cloud(provider_pb2_grpc.ResourceProviderServicer):
    """Serves `cloud:index:Vm`, with the outputs `address` and `port`, and these inputs.

    publicKey    root's only key; changes in place
    lease        a change moves the machine to a new address
    firewall     a change calls `open_firewall`
    image        a change replaces the machine
    deleteFirst  whether a replacement deletes the old machine first

    It also serves `cloud:index:Record`, which a new `text` replaces. Its output `copy` is that
    text, and is unknown in a preview, as a generated key is. `records` has the live ones, by id.

    `boot` is called on each new machine; set it to make machines come late.
    `refuses` may hold "create" and "delete", which then fail for a Vm.
    `before_read` is called when a refresh comes to a Vm.
    """

    def __init__(self, new_machine: Callable[[], Machine]) -> None:
        self.boot: Callable[[Machine], None] = boot_at_once
        self.open_firewall: Callable[[], None] = lambda: None
        self.before_read: Callable[[], None] = lambda: None
        self.refuses: set[str] = set()
        self.history: list[str] = []
        self.records: dict[str, str] = {}
        self._machines: dict[str, Machine] = {}
        self._new_machine = new_machine
        self._server = grpc.server(ThreadPoolExecutor(4))
        provider_pb2_grpc.add_ResourceProviderServicer_to_server(self, self._server)
        self.port = self._server.add_insecure_port("127.0.0.1:0")
        self._server.start()

    def vm(self, name: str = "server") -> Machine:
        """The newest machine of the resource with this name."""
        return [each for key, each in self._machines.items() if key.startswith(f"{name}/")][-1]

    def machines(self) -> list[Machine]:
        return list(self._machines.values())

    def name_of(self, machine: Machine) -> str:
        (key,) = (key for key, each in self._machines.items() if each is machine)
        return key.partition("/")[0]

    def start_every_sshd(self) -> None:
        for machine in self.machines():
            if not machine.sshd.running:
                machine.sshd.start()

    def lose(self, name: str = "server") -> None:
        """Deletes a machine behind Pulumi's back."""
        lost = self.vm(name)
        self._machines = {key: each for key, each in self._machines.items() if each is not lost}
        lost.destroy()

    def close(self) -> None:
        self._server.stop(None).wait()

    def Attach(self, _request: Any, _context: Any) -> Empty:
        return Empty()

    def Cancel(self, _request: Any, _context: Any) -> Empty:
        return Empty()

    def Handshake(self, _request: Any, _context: Any) -> Any:
        return rpc.ProviderHandshakeResponse()

    def GetPluginInfo(self, _request: Any, _context: Any) -> Any:
        return plugin_pb2.PluginInfo(version="1.0.0")

    def GetSchema(self, _request: Any, _context: Any) -> Any:
        return rpc.GetSchemaResponse(schema=json.dumps(SCHEMA))

    def CheckConfig(self, request: Any, _context: Any) -> Any:
        return rpc.CheckResponse(inputs=request.news)

    def DiffConfig(self, _request: Any, _context: Any) -> Any:
        return rpc.DiffResponse()

    def Configure(self, _request: Any, _context: Any) -> Any:
        return rpc.ConfigureResponse(supportsPreview=True)

    def Check(self, request: Any, _context: Any) -> Any:
        return rpc.CheckResponse(inputs=request.news)

    def Diff(self, request: Any, _context: Any) -> Any:
        olds, news = decode(request.olds), decode(request.news)
        compared = ("publicKey", "lease", "firewall", "image", "text")
        changed = [key for key in compared if olds.get(key) != news.get(key)]
        return rpc.DiffResponse(
            changes="DIFF_SOME" if changed else "DIFF_NONE",
            diffs=changed,
            replaces=[key for key in changed if key in {"image", "text"}],
            deleteBeforeReplace=news.get("deleteFirst", False),
        )

    def Create(self, request: Any, context: Any) -> Any:
        inputs = decode(request.properties)
        if request.type == RECORD:
            return self._create_record(inputs, preview=request.preview)
        if request.preview:
            unknown = {"address": UNKNOWN, "port": UNKNOWN}
            return rpc.CreateResponse(properties=encode(inputs | unknown))
        self._refuse("create", context)
        machine = self._new_machine()
        machine.authorize(inputs["publicKey"])
        self.boot(machine)
        key = f"{request.name}/{machine.folder.name}"
        self._machines[key] = machine
        self.history.append("create")
        return rpc.CreateResponse(id=key, properties=encode(inputs | _location(machine)))

    def _refuse(self, step: str, context: Any) -> None:
        if step in self.refuses:
            context.abort(grpc.StatusCode.UNKNOWN, f"the cloud refuses to {step} the VM")

    def _create_record(self, inputs: dict[str, Any], *, preview: bool) -> Any:
        if preview:
            return rpc.CreateResponse(properties=encode(inputs | {"copy": UNKNOWN}))
        key = uuid.uuid4().hex
        self.records[key] = inputs["text"]
        return rpc.CreateResponse(id=key, properties=encode(inputs | {"copy": inputs["text"]}))

    def Update(self, request: Any, _context: Any) -> Any:
        olds, news = decode(request.olds), decode(request.news)
        moves = olds.get("lease") != news.get("lease")
        if request.preview:
            address = {"address": UNKNOWN} if moves else {}
            return rpc.UpdateResponse(properties=encode(olds | news | address))
        machine = self._machines[request.id]
        machine.accounts.authorize(news["publicKey"])
        if moves:
            machine.move()
        if olds.get("firewall") != news.get("firewall"):
            self.open_firewall()
        return rpc.UpdateResponse(properties=encode(news | _location(machine)))

    def Read(self, request: Any, _context: Any) -> Any:
        if request.type == RECORD:
            return rpc.ReadResponse(
                id=request.id, properties=request.properties, inputs=request.inputs
            )
        self.before_read()
        if request.id not in self._machines:
            return rpc.ReadResponse()
        properties = decode(request.properties) | _location(self._machines[request.id])
        return rpc.ReadResponse(id=request.id, properties=encode(properties), inputs=request.inputs)

    def Delete(self, request: Any, context: Any) -> Empty:
        if request.type == RECORD:
            del self.records[request.id]
            return Empty()
        self._refuse("delete", context)
        if machine := self._machines.pop(request.id, None):
            machine.destroy()
        self.history.append("delete")
        return Empty()


def _location(machine: Machine) -> dict[str, Any]:
    return {"address": machine.address, "port": machine.port}
