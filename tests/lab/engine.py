"""The engine's side of the plugin protocol, for tests that run without the CLI."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import grpc
from google.protobuf.empty_pb2 import Empty
from pulumi.runtime.proto import engine_pb2, engine_pb2_grpc

from .waiting import wait_until


@dataclass(frozen=True)
class LogEntry:
    """One `Log` call. An ephemeral one is a status line."""

    severity: str
    message: str
    urn: str
    ephemeral: bool


class FakeEngine(engine_pb2_grpc.EngineServicer):
    """Records what a plugin logs."""

    def __init__(self) -> None:
        self.entries: list[LogEntry] = []
        self._server = grpc.server(ThreadPoolExecutor(2))
        engine_pb2_grpc.add_EngineServicer_to_server(self, self._server)
        self.address = f"127.0.0.1:{self._server.add_insecure_port('127.0.0.1:0')}"
        self._server.start()

    def messages(self, severity: str | None = None) -> str:
        """Everything logged at DEBUG, INFO, WARNING or ERROR; by default at all four."""
        return "\n".join(each.message for each in self.entries if severity in {None, each.severity})

    def wait_for(self, text: str, severity: str | None = None) -> str:
        """Waits for a message that holds the text, in any letter case. Returns all so far."""
        wait_until(lambda: text.lower() in self.messages(severity).lower(), f"{text!r} in the log")
        return self.messages(severity)

    def close(self) -> None:
        self._server.stop(None).wait()

    def Log(self, request: Any, _context: Any) -> Empty:
        severity = engine_pb2.LogSeverity.Name(request.severity)
        self.entries.append(LogEntry(severity, request.message, request.urn, request.ephemeral))
        return Empty()

    def RequirePulumiVersion(self, _request: Any, _context: Any) -> Any:
        return engine_pb2.RequirePulumiVersionResponse()
