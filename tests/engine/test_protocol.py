"""Our .proto files are a faithful subset of those in Pulumi's published Python SDK."""

import importlib
import pkgutil
import subprocess
import sys

import pytest
from google.protobuf import descriptor_pb2, descriptor_pool
from lab.tools import REPOSITORY
from pulumi.runtime import proto

SOURCES = REPOSITORY / "provider/pulumi-rpc/proto"


@pytest.fixture(scope="module")
def published():
    for module in pkgutil.iter_modules(proto.__path__):
        if module.name.endswith("_pb2"):
            importlib.import_module(f"{proto.__name__}.{module.name}")
    return descriptor_pool.Default()


@pytest.fixture(scope="module")
def ours(tmp_path_factory):
    compiled = tmp_path_factory.mktemp("proto") / "descriptors"
    protoc = [sys.executable, "-m", "grpc_tools.protoc", "-I.", "--include_imports"]
    sources = [source.name for source in SOURCES.glob("*.proto")]
    subprocess.run([*protoc, f"--descriptor_set_out={compiled}", *sources], cwd=SOURCES, check=True)
    files = descriptor_pb2.FileDescriptorSet.FromString(compiled.read_bytes()).file
    pool = descriptor_pool.DescriptorPool()
    for file in files:
        pool.Add(file)
    return [pool.FindFileByName(file.name) for file in files if file.package == "pulumirpc"]


def test_fields_match(ours, published):
    fields = [field for message in messages(ours) for field in message.fields]
    assert fields
    for field in fields:
        shape, theirs = field_shape(field), published.FindFieldByName(field.full_name)
        if field.type == field.TYPE_BYTES and theirs.message_type:
            shape |= {"type": theirs.message_type.full_name, "has presence": theirs.has_presence}
        assert shape == field_shape(theirs), field.full_name


@pytest.mark.parametrize(
    ("given", "passed_as"),
    [("aliases", "aliases"), ("customTimeouts", "customTimeouts"), ("resource_hooks", "hooks")],
)
def test_what_a_component_passes_on_as_bytes_has_one_layout(published, given, passed_as):
    def layout(name):
        fields = published.FindFieldByName(f"pulumirpc.{name}").message_type.fields
        return {field.name: field_shape(field) for field in fields}

    assert layout(f"ConstructRequest.{given}") == layout(f"RegisterResourceRequest.{passed_as}")


def test_enum_values_match(ours, published):
    enums = [enum for file in ours for enum in file.enum_types_by_name.values()]
    enums += [enum for message in messages(ours) for enum in message.enum_types]
    assert enums
    for enum in enums:
        theirs = published.FindEnumTypeByName(enum.full_name)
        assert numbers(enum).items() <= numbers(theirs).items(), enum.full_name


def test_methods_match(ours, published):
    services = [service for file in ours for service in file.services_by_name.values()]
    methods = [method for service in services for method in service.methods]
    assert methods
    assert {each.full_name: method_shape(each) for each in methods} == {
        each.full_name: method_shape(published.FindMethodByName(each.full_name)) for each in methods
    }


def messages(files):
    pending = [message for file in files for message in file.message_types_by_name.values()]
    while pending:
        message = pending.pop()
        pending += message.nested_types
        yield message


def numbers(enum):
    return {value.name: value.number for value in enum.values}


def field_shape(field):
    named_type = field.message_type or field.enum_type
    return {
        "number": field.number,
        "type": named_type.full_name if named_type else field.type,
        "repeated": field.is_repeated,
        "has presence": field.has_presence,
    }


def method_shape(method):
    types = method.input_type.full_name, method.output_type.full_name
    return (*types, method.client_streaming, method.server_streaming)
