"""A direct gRPC client for the plugin: the cheap way to test it."""

import contextlib
import subprocess
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import grpc
from google.protobuf.any_pb2 import Any as Packed
from google.protobuf.empty_pb2 import Empty
from google.protobuf.unknown_fields import UnknownFieldSet
from pulumi.runtime.proto import provider_pb2 as rpc
from pulumi.runtime.proto.provider_pb2_grpc import ResourceProviderStub

from . import processes
from .engine import FakeEngine
from .tools import SEARCH_PATH, plugin_binary
from .values import decode, encode

Properties = dict[str, Any]
# The limits are those of the engine.
CHANNEL_OPTIONS = [
    ("grpc.enable_http_proxy", 0),
    ("grpc.max_receive_message_length", 400 << 20),
    ("grpc.max_metadata_size", 16 << 20),
    ("grpc.absolute_max_metadata_size", 16 << 20),
]


class PluginError(Exception):
    """A call failed, or returned check failures. The text is what the user would read."""

    # After a create or an update that got part of the way, what the engine would store.
    stored: "Resource | None" = None
    partial: Any = None


@dataclass(frozen=True)
class Resource:
    """What the engine would keep in state. `kind` is the last part of the type token."""

    kind: str
    id: str
    inputs: Properties
    outputs: Properties
    name: str = "it"


class PendingWait:
    """A waitForSsh call that has been sent. Dropping this object cancels the call."""

    def __init__(self, call: grpc.Future) -> None:
        self._call = call

    def done(self) -> bool:
        return bool(self._call.done())

    def error(self) -> str | None:
        """Waits for the end of the call. Returns its message if it failed."""
        if error := self._call.exception():
            return str(error.details() or error.code().name)
        return "\n".join(failure.reason for failure in self._call.result().failures) or None

    def result(self) -> Properties:
        if error := self.error():
            raise PluginError(error)
        return decode(getattr(self._call.result(), "return"))


def urn(kind: str, name: str = "it") -> str:
    """A name such as `prod/it` is of a resource in another stack."""
    stack, _, name = name.rpartition("/")
    return f"urn:pulumi:{stack or 'test'}::lab::ssh:index:{kind}::{name}"


def _identity(kind: str, name: str) -> dict[str, str]:
    return {"urn": urn(kind, name), "type": f"ssh:index:{kind}", "name": name}


class Plugin:
    """One plugin process with an empty HOME, after the handshake and before `configure`."""

    def __init__(self, folder: Path, environment: dict[str, str]) -> None:
        self.home = folder / "home"
        self.home.mkdir()
        self.engine = FakeEngine()
        self._stderr = folder / "plugin.log"
        base = {"PATH": SEARCH_PATH, "HOME": str(self.home), processes.MARK: str(folder)}
        # An image is never looked for in this computer's own daemon.
        base["DOCKER_HOST"] = f"unix://{folder}/no-daemon.sock"
        with self._stderr.open("w") as stderr:
            self.process = subprocess.Popen(
                [plugin_binary(), self.engine.address],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
                env=base | environment,
                cwd=folder,
                text=True,
            )
        assert self.process.stdout
        port = self.process.stdout.readline().strip()
        assert port.isdigit(), f"the plugin announced no port: {self.stderr()}"
        self.port = int(port)
        self._channel = grpc.insecure_channel(f"127.0.0.1:{port}", CHANNEL_OPTIONS)
        self._stub = ResourceProviderStub(self._channel)
        hello = rpc.ProviderHandshakeRequest(
            engine_address=self.engine.address, invoke_with_preview=True
        )
        self.call("Handshake", hello)

    def call(self, method: str, request: Any) -> Any:
        """Calls any method of ResourceProvider with a raw request."""
        try:
            response = getattr(self._stub, method)(request, timeout=300)
        except grpc.RpcError as error:
            failed = PluginError(error.details() or error.code().name)
            failed.partial = _partial_state(error)
            raise failed from None
        if failures := getattr(response, "failures", None):
            # The engine prints the whole of a named property, unmarked keys included.
            assert not any(failure.property for failure in failures), failures
            raise PluginError("\n".join(failure.reason for failure in failures))
        return response

    def configure(self, args: Properties | None = None, *, sends_old_inputs: bool = True) -> None:
        request = rpc.ConfigureRequest(
            args=encode(args or {}),
            acceptSecrets=True,
            sends_old_inputs=sends_old_inputs,
            sends_old_inputs_to_delete=sends_old_inputs,
        )
        self.call("Configure", request)

    def invoke(self, function: str, args: Properties, *, preview: bool = False) -> Properties:
        request = rpc.InvokeRequest(tok=f"ssh:index:{function}", args=encode(args), preview=preview)
        return decode(getattr(self.call("Invoke", request), "return"))

    def wait_for_ssh(self, connection: Properties, **inputs: Any) -> Properties:
        return self.invoke("waitForSsh", {"connection": connection, **inputs})

    def start_waits(self, connections: Iterable[Properties], **inputs: Any) -> list[PendingWait]:
        """Calls waitForSsh for all of them at once. It needs no threads, and so keeps up."""
        arguments = [encode({"connection": each, **inputs}) for each in connections]
        requests = [rpc.InvokeRequest(tok="ssh:index:waitForSsh", args=each) for each in arguments]
        return [PendingWait(self._stub.Invoke.future(each, timeout=300)) for each in requests]

    def check(
        self, kind: str, inputs: Properties, olds: Properties | None = None, name: str = "it"
    ) -> Properties:
        news, identity = encode(inputs), _identity(kind, name)
        request = rpc.CheckRequest(**identity, olds=encode(olds or {}), news=news)
        return decode(self.call("Check", request).inputs)

    def create(
        self, kind: str, inputs: Properties, *, name: str = "it", **options: Any
    ) -> Resource:
        """Check, then Create. The options are `preview` and `timeout`."""
        checked = self.check(kind, inputs, name=name)
        request = rpc.CreateRequest(**_identity(kind, name), properties=encode(checked), **options)
        with _storing_partial_state(Resource(kind, "", checked, {}, name)):
            response = self.call("Create", request)
        return Resource(kind, response.id, checked, decode(response.properties), name)

    def diff(self, old: Resource, inputs: Properties, **options: Any) -> Any:
        """Check, then Diff. Returns the raw DiffResponse. The one option is `ignoreChanges`."""
        checked = self.check(old.kind, inputs, old.inputs, old.name)
        return self.call("Diff", rpc.DiffRequest(**_change(old, checked), **options))

    def update(self, old: Resource, inputs: Properties, **options: Any) -> Resource:
        """Check, then Update. The options are `preview`, `timeout` and `ignoreChanges`."""
        checked = self.check(old.kind, inputs, old.inputs, old.name)
        with _storing_partial_state(old):
            response = self.call("Update", rpc.UpdateRequest(**_change(old, checked), **options))
        return replace(old, inputs=checked, outputs=decode(response.properties))

    def read(self, old: Resource, **options: Any) -> Resource:
        request = rpc.ReadRequest(**_stored(old), inputs=encode(old.inputs), **options)
        response = self.call("Read", request)
        inputs, outputs = decode(response.inputs), decode(response.properties)
        return replace(old, id=response.id, inputs=inputs, outputs=outputs)

    def delete(self, old: Resource, **options: Any) -> None:
        request = rpc.DeleteRequest(**_stored(old), old_inputs=encode(old.inputs), **options)
        self.call("Delete", request)

    def cancel(self) -> None:
        self.call("Cancel", Empty())

    def kill(self) -> None:
        """As a CI runner ends a job that it has given up on."""
        self.process.kill()
        self.process.communicate()

    def hang_up(self) -> None:
        """Drops every request. A dying engine may do that before its end of stdin closes."""
        self._channel.close()

    def stderr(self) -> str:
        return self._stderr.read_text()

    def close(self) -> None:
        """Closes its standard input, as a dying engine does, and waits for it to exit."""
        if self.process.returncode is None:
            self.process.communicate(timeout=20)
        self._channel.close()
        self.engine.close()


def _partial_state(error: grpc.RpcError) -> Any:
    """Field 3 of the `google.rpc.Status` in the trailer has the details of an error."""
    status = Empty.FromString(dict(error.trailing_metadata()).get("grpc-status-details-bin", b""))
    for field in UnknownFieldSet(status):
        if field.field_number == 3:
            return rpc.ErrorResourceInitFailed.FromString(Packed.FromString(field.data).value)
    return None


@contextlib.contextmanager
def _storing_partial_state(resource: Resource) -> Iterator[None]:
    try:
        yield
    except PluginError as error:
        if error.partial:
            outputs = decode(error.partial.properties)
            error.stored = replace(resource, id=error.partial.id, outputs=outputs)
        raise


def _stored(old: Resource) -> Properties:
    return {**_identity(old.kind, old.name), "id": old.id, "properties": encode(old.outputs)}


def _change(old: Resource, news: Properties) -> Properties:
    return {
        **_identity(old.kind, old.name),
        "id": old.id,
        "olds": encode(old.outputs),
        "old_inputs": encode(old.inputs),
        "news": encode(news),
    }
