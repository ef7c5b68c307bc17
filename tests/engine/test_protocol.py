"""Our .proto files are a faithful subset of those in Pulumi's published Python SDK."""

import importlib
import pkgutil
import subprocess

import pytest
from google.protobuf import descriptor_pb2, descriptor_pool, empty_pb2, struct_pb2
from lab.tools import REPOSITORY, plugin_binary
from pulumi.runtime import proto


@pytest.fixture(scope="module")
def published():
    for module in pkgutil.iter_modules(proto.__path__):
        if module.name.endswith("_pb2"):
            importlib.import_module(f"{proto.__name__}.{module.name}")
    return descriptor_pool.Default()


@pytest.fixture(scope="module")
def ours():
    serialized = subprocess.check_output([plugin_binary(), "descriptors"])
    files = descriptor_pb2.FileDescriptorSet.FromString(serialized).file
    pool = descriptor_pool.DescriptorPool()
    for well_known in (empty_pb2, struct_pb2):
        pool.AddSerializedFile(well_known.DESCRIPTOR.serialized_pb)
    for file in files:
        pool.Add(file)
    return [pool.FindFileByName(file.name) for file in files if file.package == "pulumirpc"]


def test_the_plugin_describes_every_proto_file(ours):
    sources = (REPOSITORY / "provider/pulumi-rpc/proto").rglob("*.proto")
    described = {file.name.rpartition("/")[2] for file in ours}
    assert described
    assert described == {source.name for source in sources}


def test_fields_match(ours, published):
    fields = [field for message in messages(ours) for field in message.fields]
    assert fields
    assert {each.full_name: field_shape(each) for each in fields} == {
        each.full_name: field_shape(published.FindFieldByName(each.full_name)) for each in fields
    }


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
