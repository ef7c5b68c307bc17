"""Pulumi's property values as plain Python, with marks for secrets and unknowns."""

from dataclasses import dataclass
from typing import Any

from google.protobuf.json_format import MessageToDict
from google.protobuf.struct_pb2 import Struct

UNKNOWN = "04da6b54-80e4-46f7-96ec-b56ff0331ba9"
# The engine has one marker for each type. Decoding turns them all into the one for strings.
_UNKNOWNS = {
    UNKNOWN,
    "1c4a061d-8072-4f0a-a4cb-0ff528b18fe7",
    "3eeb2bf0-c639-47a8-9e75-3b44932eb421",
    "6a19a0b0-7e62-4c92-b797-7f8e31da9cc2",
    "dd056dcd-154b-4c76-9bd3-c8f88648b5ff",
}
_SIGNATURE = "4dabf18193072939515e22adb298388d"
_SECRET = "1b47061264138c4ac30d75fd1eb44270"


@dataclass(frozen=True)
class Secret:
    """A value that is marked secret on the wire."""

    value: Any


def encode(properties: dict[str, Any]) -> Struct:
    struct = Struct()
    struct.update(_to_wire(properties))
    return struct


def decode(struct: Struct) -> dict[str, Any]:
    return {name: _from_wire(value) for name, value in MessageToDict(struct).items()}


def _to_wire(value: Any) -> Any:
    match value:
        case Secret():
            return {_SIGNATURE: _SECRET, "value": _to_wire(value.value)}
        case dict():
            return {name: _to_wire(each) for name, each in value.items()}
        case list():
            return [_to_wire(each) for each in value]
    return value


def _from_wire(value: Any) -> Any:
    match value:
        case dict() if value.get(_SIGNATURE) == _SECRET:
            return Secret(_from_wire(value["value"]))
        case dict():
            return {name: _from_wire(each) for name, each in value.items()}
        case list():
            return [_from_wire(each) for each in value]
        case float() if value.is_integer():
            return int(value)
        case str() if value in _UNKNOWNS:
            return UNKNOWN
    return value
